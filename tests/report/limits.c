/* Large recordings and outputs are whole, or else refused with nothing written. */
#include "report/report_test.h"

#include <sys/stat.h>

#define RUN(...) command_run(ARGS(RBSAMPLE, __VA_ARGS__))

static void expect_limit(struct outcome run, int status, const char *option)
{
    cr_expect_eq(run.status, status, "%s", run.err);
    expect_contains(run.err, test_format("Raise it with %s", option));
    cr_expect_str_empty(run.out);
}

/* One stack, with a sample at each depth. */
static const char *write_staircase(const char *name, unsigned depth, int name_length)
{
    struct draft draft = draft_open(name, SAMPLE_START);
    stack_id stack = draft_call(&draft, 0, test_format("%0*d", name_length, 0), "a.rb", 1);
    frame_id frame = 1;
    for (unsigned i = 0; i < depth; i++) {
        draft_spans(&draft, 1, (struct profile_span){.stack = stack, .cpu = MILLISECOND});
        stack = profile_writer_stack(draft.writer, stack, frame);
    }
    return draft_finish(&draft);
}

Test(limits, deep_stacks_that_are_written_again_are_read_whole_in_little_memory)
{
    enum {
        ROUNDS = 1000
    };
    struct draft draft = draft_open("deep.rbsample", SAMPLE_START);
    for (unsigned round = 0; round < ROUNDS; round++) {
        frame_id frame = profile_writer_frame(
            draft.writer,
            profile_writer_func(draft.writer, &(struct profile_func_description){FUNC_RUBY, "down",
                                                                                 .path = "a.rb"}),
            1, false);
        stack_id stack = draft_call(&draft, 0, round % 4 ? "often" : "seldom", "a.rb", 2);
        for (unsigned depth = 0; depth < 3000; depth++)
            stack = profile_writer_stack(draft.writer, stack, frame);
        draft_spans(&draft, 1, (struct profile_span){.stack = stack, .cpu = MILLISECOND});
        profile_writer_forget(draft.writer);
    }
    struct outcome run = RUN("report", draft_finish(&draft), "-f", "collapsed");
    cr_expect_str_empty(run.err);
    const struct collapsed *stacks = collapsed_parse(run.out);
    cr_expect_eq(stacks->stacks.count, 2);
    cr_expect_eq(stacks->total, ROUNDS);
    cr_expect_eq(collapsed_count(stacks, "^;seldom;down;"), ROUNDS / 4.0);
    /* That is less than a byte for each row in the file. */
    cr_expect_eq(RUN("report", draft.path, "--max-memory", "1M").status, 0);
}

Test(limits, every_command_refuses_to_pass_the_limit_of_memory)
{
    const char *path = write_staircase("a.rbsample", 3000, 1);
    expect_limit(RUN("report", path, "--max-memory", "64K"), 1, "--max-memory");
    expect_limit(RUN("annotate", path, "--max-memory", "64K"), 1, "--max-memory");
    expect_limit(RUN("view", path, "--no-browser", "--max-memory", "64K"), 1, "--max-memory");
    expect_limit(RUN("diff", path, path, "--fail-over", "10%", "--max-memory", "64K"), 2,
                 "--max-memory");
}

Test(limits, a_small_recording_cannot_fill_the_disk)
{
    const char *path = write_staircase("a.rbsample", 30000, 4000);
    struct outcome run = command_run(
        ARGS("prlimit", "--fsize=1000000", RBSAMPLE, "report", path, "-f", "collapsed"));
    expect_limit(run, 1, "--max-output");
    expect_contains(run.err, "larger than the limit of 1G");
}

Test(limits, each_format_is_written_up_to_its_exact_size_and_not_at_all_past_it)
{
    const char *path = write_staircase("a.rbsample", 400, 8);
    const char *const *formats =
        ARGS("firefox", "collapsed", "pprof", "speedscope", "callgrind", "trace", "stackprof",
             "dot", "flamegraph", "text", "markdown", "json");
    for (const char *const *format = formats; *format; format++) {
        const char *const *report = ARGS(RBSAMPLE, "report", path, "-f", *format);
        command_output(args_join(report, ARGS("-o", "whole")));
        const char *whole = strcmp(*format, "pprof") == 0 ? "zcat <whole | wc -c" : "wc -c <whole";
        long size = strtol(command_output(ARGS("sh", "-c", whole)), NULL, 10);

        const char *const *enough =
            args_join(report, ARGS("--max-output", test_format("%ld", size)));
        command_output(args_join(ARGS("sh", "-c", "\"$@\" | cmp - whole", "sh"), enough));
        const char *const *less =
            args_join(report, ARGS("--max-output", test_format("%ld", size - 1)));
        expect_limit(command_run(less), 1, "--max-output");
        expect_limit(command_run(args_join(less, ARGS("-o", "part"))), 1, "--max-output");
        cr_expect_not(test_file_exists("part"), "%s", *format);
    }
}

Test(limits, annotate_diff_and_view_have_the_limit_of_output)
{
    const char *path = sample_write("a.rbsample", 0);
    expect_limit(RUN("annotate", path, "--max-output", "50"), 1, "--max-output");
    expect_limit(RUN("view", path, "--no-browser", "--max-output", "50"), 1, "--max-output");
    for (const char *const *format = ARGS("text", "markdown", "json", "flamegraph"); *format;
         format++)
        expect_limit(RUN("diff", path, path, "-f", *format, "--max-output", "50"), 1,
                     "--max-output");
}

Test(limits, bytes_after_the_end_are_reported)
{
    sample_write("a.rbsample", 0);
    command_output(ARGS("sh", "-c",
                        "cat a.rbsample a.rbsample >two.rbsample && "
                        "(cat a.rbsample && echo) >newline.rbsample"));
    struct stat one;
    cr_assert_eq(stat(test_path("a.rbsample"), &one), 0);
    struct outcome run = RUN("report", "two.rbsample", "-f", "json");
    expect_contains(run.err, test_format("has %ld bytes after its end", (long)one.st_size));
    cr_expect(json_is_false(json_at(json_parse(run.out), "recording/complete")));

    run = RUN("report", "newline.rbsample", "-f", "json");
    expect_contains(run.err, "has 1 byte after its end");
    cr_expect(json_is_true(json_at(json_parse(run.out), "recording/complete")));
}
