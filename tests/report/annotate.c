/* `rbsample annotate`, and which files a recording can make it read. */
#include "report/report_test.h"

#include <sys/stat.h>
#include <unistd.h>

#define ANNOTATE(...) ARGS(RBSAMPLE, "annotate", sample_write("a.rbsample", 0), __VA_ARGS__)

static void write_checkout(const char *source)
{
    (void)mkdir(test_path("shop"), 0700);
    test_file_write("shop/shop.rb", source);
}

Test(annotate, a_file_has_self_and_total_beside_each_line)
{
    write_checkout(SAMPLE_SOURCE);
    const char *text = command_output(ANNOTATE("shop/shop.rb", "--source-root", "."));
    cr_expect_str_eq(line_with(text, "prices"), "44.4% 100 ms 44.4% 100 ms 3 | prices.sum # in €");
    cr_expect_str_eq(line_with(text, "Zlib"), "26.7% 60 ms 26.7% 60 ms 8 | Zlib.deflate(receipt)");
    cr_expect_str_eq(line_with(text, "Shop.new"), "71.1% 160 ms 11 | Shop.new.checkout");
    cr_expect_str_eq(line_with(text, "sleep"), "13 | sleep 0.3");
    text = command_output(ANNOTATE("--source-root", "shop", "--measure", "wall"));
    expect_contains(line_with(text, "sleep 0.3"), "40.5% 300 ms");
    expect_contains(text, "cannot read /srv/shop/worker.rb");
}

Test(annotate, a_method_is_shown_from_def_to_end)
{
    write_checkout(SAMPLE_SOURCE);
    const char *text = command_output(ANNOTATE("Shop#checkout", "--source-root", "."));
    expect_contains(text, "6 |   def checkout\n");
    expect_contains(text, "9 |   end\n");
    expect_lacks(text, "prices");
    expect_lacks(text, "10 |");
}

Test(annotate, a_place_from_a_report_is_shown_with_its_neighbours)
{
    write_checkout(SAMPLE_SOURCE);
    const char *text = command_output(ANNOTATE("/srv/shop/shop.rb:2", "--source-root", "."));
    expect_contains(line_with(text, "prices"), "44.4%");
    expect_contains(text, " 12 |");
    expect_lacks(text, " 13 |");
    expect_contains(command_output(ANNOTATE("shop.rb:999", "--source-root", ".")), " 13 |");
}

Test(annotate, files_as_people_save_them)
{
    write_checkout("\xef\xbb\xbf"
                   "class Shop\r\n  def total\r\n    caf\xe9 # \x1b[2J");
    const char *text = command_output(ANNOTATE("shop.rb", "--source-root", "."));
    expect_contains(text, "1 | class Shop\n");
    cr_expect_str_eq(line_with(text, "caf"), "44.4% 100 ms 44.4% 100 ms 3 | café # \\x1B[2J");
    expect_contains(text, "the file has changed");
}

Test(annotate, what_is_missing_is_named_with_a_remedy)
{
    static const char *const cases[][2] = {{"shop.rb", "--source-root"},
                                           {"nothing.rb", "--by file"},
                                           {"Shop#nothing", "--by method"},
                                           {"Kernel#sleep", "no Ruby source"}};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct outcome run = command_run(ANNOTATE(cases[i][0]));
        cr_expect_eq(run.status, 1);
        expect_contains(run.err, cases[i][1]);
    }
}

/* Everything that annotate and an embedding report print for a recording that names `path`. */
static const char *shown_for(const char *path, const char *root)
{
    struct draft draft = draft_open("foreign.rbsample", SAMPLE_START);
    stack_id stack = draft_call(&draft, 0, "a", path, 1);
    draft_spans(&draft, 1, (struct profile_span){.cpu = MILLISECOND, .stack = stack});
    const char *recording = draft_finish(&draft);
    struct outcome run = command_run(ARGS(RBSAMPLE, "annotate", recording, "--source-root", root));
    return test_format("%s%s%s", run.out, run.err,
                       command_output(ARGS(RBSAMPLE, "report", recording, "-f", "firefox",
                                           "--source-root", root)));
}

Test(annotate, a_recording_cannot_have_other_files_read)
{
    /* Root is given only what everyone may read. */
    cr_assert_eq(chmod(test_folder(), 0755), 0);
    const char *private = test_file_write("credentials.yml", "key: hunter2\n");
    cr_assert_eq(symlink(private, test_path("link.rb")), 0);
    cr_assert_eq(mkfifo(test_path("pipe.rb"), 0600), 0);
    cr_assert_eq(mkdir(test_path("root"), 0700), 0);
    const char *refused[] = {private,
                             "link.rb",
                             "pipe.rb",
                             "credentials.yml",
                             test_file_write("deploy", "#!/bin/sh\necho hunter2 ruby\n"),
                             bytes_write("binary.rb", "hunter2\0\1", 9)};
    for (size_t i = 0; i < ARRAY_COUNT(refused); i++) {
        const char *text = shown_for(refused[i], "root");
        expect_contains(text, "is not Ruby source");
        expect_lacks(text, "hunter2");
    }
    expect_lacks(shown_for("/app/../credentials.yml", "."), "hunter2");
    expect_contains(shown_for(test_file_write("tool", "#!/usr/bin/env ruby\nwork\n"), "root"),
                    "| work");
}

Test(annotate, and_report_take_rubys_own_label_for_code_that_has_a_longer_name)
{
    static const char *const files[][3] = {
        {"<top (required)>", "boot.rb", "<top (required)>"},
        {"block in <class:Shop>", "shop.rb", "block in <class:Shop>"},
        {"_index_html_erb___7728_7080", "index.html.erb", "_index_html_erb__41_900"},
    };
    struct draft draft = draft_open("a.rbsample", SAMPLE_START);
    for (size_t i = 0; i < ARRAY_COUNT(files); i++) {
        const char *path = test_file_write(files[i][1], "spin\n");
        draft_spans(&draft, 10,
                    (struct profile_span){.stack = draft_call(&draft, 0, files[i][0], path, 1),
                                          .cpu = MILLISECOND});
    }
    const char *path = draft_finish(&draft);
    for (size_t i = 0; i < ARRAY_COUNT(files); i++) {
        expect_contains(command_output(ARGS(RBSAMPLE, "report", path, "--method", files[i][2])),
                        "10 ms (33.3%) total");
        expect_contains(
            command_output(ARGS(RBSAMPLE, "annotate", path, files[i][2], "--source-root", ".")),
            test_format("%s (CPU time: 33.3%% self", files[i][1]));
    }
}
