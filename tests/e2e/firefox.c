/* The Firefox profile of a real run, as Mozilla's reader and the tables themselves show it. */
#include "support/harness.h"

static json_t *cli_function(json_t *samples, const char *name)
{
    return json_pick(json_at(samples, "topFunctionsByTotal"), "name", test_format("*%s", name));
}

MEASURED_TEST(firefox, profiler_cli_reports_the_true_numbers)
{
    struct run run =
        run_ruby("system", ARGS("-o", "run.json.gz"), ARGS(FIXTURE("shares.rb"), "47", "1500"));
    json_t *truth = run_truth(run);
    json_t *tracks = json_at(firefox_read("run.json.gz"), "threads");
    firefox_cli_load("run.json.gz");

    json_t *info = firefox_cli(ARGS("profile", "info"));
    cr_expect_eq(json_number_at(info, "processCount"), 1);
    cr_expect_eq(json_number_at(info, "threadCount"),
                 json_find(tracks, "name", "*(unsampled)*") ? 2 : 1);
    double cpu = json_number_at(truth, "cpu");
    expect_near(json_number_at(info, "processes/0/threads/0/cpuMs"), cpu, cpu / 20);

    json_t *samples = firefox_cli(ARGS("thread", "samples", "--include-idle"));
    for (const char *const *name = ARGS("large", "medium", "small"); *name; name++) {
        json_t *function = cli_function(samples, test_format("Shares#%s", *name));
        expect_near(json_number_at(function, "totalSamples"), json_number_at(truth, *name),
                    0.03 * 1500);
    }
}

/* The first frame of the function with this name. */
static double frame_of(json_t *profile, const char *name)
{
    json_t *frames = json_at(profile, "shared/frameTable");
    for (int frame = 0; frame < json_number_at(frames, "length"); frame++) {
        double func = firefox_cell(frames, "func", frame);
        double text = firefox_cell(json_at(profile, "shared/funcTable"), "name", func);
        if (strcmp(firefox_string(profile, text), name) == 0)
            return frame;
    }
    test_fail("no frame is named %s", name);
}

static void expect_category(json_t *profile, const char *name, const char *wanted)
{
    json_t *frames = json_at(profile, "shared/frameTable");
    double frame = frame_of(profile, name);
    json_t *category = json_at(
        profile, test_format("meta/categories/%.0f", firefox_cell(frames, "category", frame)));
    const char *detail =
        test_format("subcategories/%.0f", firefox_cell(frames, "subcategory", frame));
    const char *full =
        test_format("%s: %s", json_text_at(category, "name"), json_text_at(category, detail));
    cr_expect(strcasestr(full, wanted), "%s is under \"%s\", not %s", name, full, wanted);
}

Test(firefox, has_categories_lines_and_libraries)
{
    command_output(ARGS("mkdir", "-p", "gems/tally-1.0.0/lib"));
    test_file_write("gems/tally-1.0.0/lib/tally.rb", "def tally\n  1_000_000.times { nil }\nend\n");
    test_file_write("app.rb", "require 'zlib'\nrequire 'shellwords'\nrequire 'tally'\n"
                              "def application\n"
                              "  tally\n"
                              "  Shellwords.split('word ' * 40_000)\n"
                              "  Zlib::Deflate.deflate(Random.bytes(4_000_000))\n"
                              "  sleep 0.1\n"
                              "end\n"
                              "application until Fixture.cued?\n");
    struct child *recorder =
        run_launch(NO_OPTIONS, test_ruby_command("system", ARGS("-Igems/tally-1.0.0/lib", "-r",
                                                                FIXTURE("support.rb"), "app.rb")));
    for (const char *const *part =
             ARGS(";Object#tally;", ";Shellwords.shellsplit;", ";deflate;", ";Kernel#sleep;");
         *part; part++)
        run_wait_for(recorder, NO_OPTIONS, *part, 0);
    json_t *profile = run_firefox(run_finish(recorder));
    expect_category(profile, "Object#application", "application");
    expect_category(profile, "Object#tally", "gem");
    expect_category(profile, "Shellwords.shellsplit", "standard library");
    expect_category(profile, "Zlib::Deflate.deflate", "C method");
    expect_category(profile, "deflate", "native");
    json_pick(json_at(profile, "meta/categories"), "name", "Idle");

    json_t *frames = json_at(profile, "shared/frameTable");
    double tally = frame_of(profile, "Object#tally");
    cr_expect_eq(firefox_cell(frames, "line", tally), 2);
    double source = firefox_cell(json_at(profile, "shared/funcTable"), "source",
                                 firefox_cell(frames, "func", tally));
    expect_contains(firefox_string(profile, firefox_cell(json_at(profile, "shared/sources"),
                                                         "filename", source)),
                    "tally-1.0.0/lib/tally.rb");

    json_t *library =
        json_at(profile, test_format("libs/%.0f",
                                     firefox_cell(frames, "lib", frame_of(profile, "deflate"))));
    expect_contains(json_text_at(library, "name"), "libz.so");
    expect_contains(command_output(ARGS("readelf", "-n", json_text_at(library, "path"))),
                    test_format("Build ID: %s\n", json_text_at(library, "codeId")));
}

Test(firefox, selects_the_busiest_thread)
{
    const char *script = "Fixture.thread('first') { sleep }\n"
                         "Fixture.thread('spinner') { Fixture.spin(1e9) }\n"
                         "Fixture.thread('last') { sleep }; Fixture.await";
    struct child *recorder = run_launch(
        NO_OPTIONS, test_ruby_command("system", ARGS("-r", FIXTURE("support.rb"), "-e", script)));
    run_wait_for(recorder, ARGS("--measure", "cpu"), ";Fixture.spin;", 200);
    json_t *profile = run_firefox(run_finish(recorder));
    double selected = json_number_at(profile, "meta/initialSelectedThreads/0");
    expect_contains(json_text_at(profile, test_format("threads/%.0f/name", selected)), "spinner");
}
