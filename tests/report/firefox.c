/* The Firefox profile, by its structure and through Mozilla's reader. */
#include "support/firefox.h"
#include "report/report_test.h"
#include "support/harness.h"

static double number_of(json_t *array, const char *name, const char *key)
{
    return json_number_at(json_pick(array, "name", name), key);
}

static json_t *samples_of(const char *thread)
{
    return firefox_cli(ARGS("thread", "samples", "--include-idle", "--thread", thread));
}

static void check_samples(void)
{
    json_t *main = samples_of("t-0");
    json_t *functions = json_at(main, "topFunctionsByTotal");
    cr_expect_eq(number_of(functions, "Shop#checkout", "totalSamples"), 160);
    cr_expect_eq(number_of(functions, "libz.so.1!deflate", "selfSamples"), 40);
    cr_expect_eq(number_of(functions, "tree!Tree#walk", "totalSamples"), 30);
    json_t *categories = json_at(main, "categoryBreakdown/categories");
    cr_expect_eq(number_of(categories, "Application", "samples"), 100);
    cr_expect_eq(number_of(categories, "Native", "samples"), 40);
    cr_expect_eq(number_of(categories, "Gem", "samples"), 30);
    cr_expect_eq(number_of(categories, "GC", "samples"), 20);
    cr_expect_eq(number_of(categories, "Idle", "samples"), 300);
    categories = json_at(samples_of("t-1"), "categoryBreakdown/categories");
    cr_expect_eq(number_of(categories, "GVL wait", "samples"), 30);
    cr_expect_eq(number_of(categories, "Standard library", "samples"), 50);
}

static void check_markers(void)
{
    json_t *main =
        json_at(firefox_cli(ARGS("thread", "markers", "--list", "--thread", "t-0")), "flatMarkers");
    cr_expect_eq(number_of(main, "Sleep", "duration"), 300);
    cr_expect_eq(number_of(main, "GCMinor", "start"), 140);
    cr_expect_eq(number_of(main, "GCMajor", "duration"), 10);
    cr_expect_eq(json_number_at(json_pick(main, "label", "GET /cart"), "duration"), 140);
    json_t *worker =
        json_at(firefox_cli(ARGS("thread", "markers", "--list", "--thread", "t-1")), "flatMarkers");
    cr_expect_str_eq(json_text_at(json_pick(worker, "name", "GVL wait"), "label"),
                     "main, in <main> (shop.rb:12)");
    cr_expect_str_eq(json_text_at(json_pick(main, "name", "Sleep"), "label"),
                     "<main> (shop.rb:13)");
    cr_expect_eq(number_of(worker, "Thread named", "start"), 5);
    cr_expect(json_is_true(json_at(json_pick(worker, "name", "GVL wait"), "hasStack")));
}

Test(firefox, profiler_cli_reads_the_numbers)
{
    test_file_write("shop.rb", SAMPLE_SOURCE);
    REPORT("-o", "a.json.gz", "--source-root", ".");
    firefox_read("a.json.gz");
    firefox_cli_load("a.json.gz");

    json_t *info = firefox_cli(ARGS("profile", "info"));
    cr_expect_eq(json_number_at(info, "processCount"), 2);
    json_t *threads = json_at(info, "processes/0/threads");
    /* The reader ignores the CPU time of a thread's first row. */
    cr_expect_eq(number_of(threads, "main (shop server)", "cpuMs"), 190 - 1);
    cr_expect_eq(number_of(threads, "worker", "cpuMs"), 25);

    json_t *total =
        json_pick(json_at(samples_of("t-0"), "topFunctionsBySelf"), "name", "Shop#total");
    json_t *source =
        firefox_cli(ARGS("function", "annotate", json_text_at(total, "functionHandle")));
    json_t *line = json_pick(json_at(source, "srcAnnotation/lines"), "sourceText", "*prices.sum*");
    cr_expect_eq(json_number_at(line, "selfSamples"), 100);
    cr_expect_eq(json_number_at(firefox_cli(ARGS("counter", "info", "c-0")), "overTime/1/value"),
                 12 << 20);
    check_samples();
    check_markers();
}

Test(firefox, a_library_has_its_breakpad_id_and_source_is_left_out)
{
    REPORT("-o", "a.json");
    json_t *profile = firefox_read("a.json");
    cr_expect_str_eq(json_text_at(profile, "libs/0/breakpadId"),
                     "33221100554477668899AABBCCDDEEFF0");
    cr_expect(json_is_null(json_at(profile, "shared/sources/content/0")));
}

Test(firefox, the_busiest_thread_is_selected)
{
    REPORT("-o", "a.json", "--from", "200ms");
    json_t *profile = firefox_read("a.json");
    double selected = json_number_at(profile, "meta/initialSelectedThreads/0");
    cr_expect_str_eq(json_text_at(profile, test_format("threads/%.0f/name", selected)), "worker");
}

Test(firefox, filters_leave_a_valid_profile)
{
    REPORT("-o", "worker.json", "--thread", "worker");
    cr_expect_eq(json_array_size(json_at(firefox_read("worker.json"), "threads")), 1);
    REPORT("-o", "nobody.json", "--thread", "nobody");
    cr_expect_eq(json_number_at(firefox_read("nobody.json"), "threads/0/samples/length"), 0);
}

Test(firefox, a_long_wait_takes_few_rows_and_starts_with_one_tick)
{
    struct draft draft = draft_open("idle.rbsample", SAMPLE_START);
    draft_spans(&draft, 7200, (struct profile_span){.wall = SECOND / 2, .state = STATE_SLEEP});
    command_output(ARGS(RBSAMPLE, "report", draft_finish(&draft), "-o", "idle.json"));
    json_t *thread = json_at(firefox_read("idle.json"), "threads/0");
    double sum = 0;
    json_each (weight, json_at(thread, "samples/weight"))
        sum += json_number_value(weight);
    cr_expect_eq(sum, 3600 * 1000);
    cr_expect_eq(json_number_at(thread, "samples/weight/0"), 1);
    cr_expect_float_eq(json_number_at(thread, "samples/length"), 500, 5);
    cr_expect_eq(json_number_at(thread, "markers/length"), 1);
}

static json_t *convert(struct draft *draft, const char *const *options)
{
    command_output(
        args_join(ARGS(RBSAMPLE, "report", draft_finish(draft), "-o", "out.json"), options));
    return firefox_read("out.json");
}

/* As the stack chart has it: a row lasts until the next, and the last for one interval. */
static const char *drawn_boxes(json_t *samples)
{
    const char *boxes = "";
    double time = 0;
    double start = -1;
    for (int row = 0; row < json_number_at(samples, "length"); row++) {
        time += firefox_cell(samples, "timeDeltas", row);
        bool is_gap = firefox_cell(samples, "stack", row) < 0;
        if (is_gap && start >= 0)
            boxes = test_format("%s%g-%g ", boxes, start, time);
        start = is_gap ? -1 : start < 0 ? time : start;
    }
    return test_format("%s%g-%g", boxes, start, time + 1);
}

Test(firefox, calls_end_where_a_filter_leaves_samples_out)
{
    struct draft draft = draft_open("gaps.rbsample", SAMPLE_START);
    stack_id stack = draft_call(&draft, 0, "Object#short_request", "/gaps.rb", 1);
    string_id label = profile_writer_string(draft.writer, "short");
    for (int i = 0; i < 3; i++) {
        draft_spans(&draft, 900, (struct profile_span){.stack = stack});
        /* The first sample stands for ticks that were missed. */
        draft_spans(
            &draft, 1,
            (struct profile_span){.wall = 10 * MILLISECOND, .stack = stack, .label = label});
        draft_spans(&draft, 90, (struct profile_span){.stack = stack, .label = label});
    }
    json_t *profile = convert(&draft, ARGS("--label", "short"));
    json_t *samples = json_at(profile, "threads/0/samples");
    cr_expect_str_eq(drawn_boxes(samples), "900-1000 1900-2000 2900-3000");
    cr_expect_eq(json_number_at(samples, "timeDeltas/0"), 0);
    cr_expect_str_eq(
        json_text_at(json_pick(json_at(profile, "meta/extra/0/entries"), "label", "Only labels"),
                     "value"),
        "short");
}

Test(firefox, weights_are_milliseconds)
{
    struct draft draft = draft_open("cpu.rbsample", SAMPLE_START);
    draft_spans(&draft, 1, (struct profile_span){.cpu = 250 * MICROSECOND});
    json_t *samples = json_at(convert(&draft, ARGS("--measure", "cpu")), "threads/0/samples");
    cr_expect_str_eq(json_text_at(samples, "weightType"), "tracing-ms");
    cr_expect_eq(json_number_at(samples, "weight/0"), 0.25);
}

Test(firefox, only_gvl_waits_and_gc_are_on_a_track_and_no_method_has_two_colours)
{
    REPORT("-o", "a.json");
    json_t *profile = firefox_read("a.json");
    const char *on_track = "";
    json_each (schema, json_at(profile, "meta/markerSchema")) {
        if (strstr(json_show(json_at(schema, "display")), "timeline-overview"))
            on_track = test_format("%s%s ", on_track, json_text_at(schema, "name"));
    }
    cr_expect_str_eq(on_track, "RubyGVLWait RubyGC ");
    json_t *frames = json_at(profile, "shared/frameTable");
    for (int one = 0; one < json_number_at(frames, "length"); one++) {
        for (int other = 0; other < one; other++)
            cr_expect(firefox_cell(frames, "func", one) != firefox_cell(frames, "func", other) ||
                      firefox_cell(frames, "category", one) ==
                          firefox_cell(frames, "category", other));
    }
}

/* A master and two workers. Each has a pool of four, whose third thread is the only one at work. */
Test(firefox, a_server_opens_on_its_working_threads)
{
    struct draft draft = draft_open("puma.rbsample", SAMPLE_START);
    const char *pool = "/gems/puma-6.0.0/lib/puma/thread_pool.rb";
    stack_id loop = draft_call(&draft, 0, "Puma::ThreadPool#spawn_thread", pool, 1);
    struct profile_span idle = {.stack = draft_call_c(&draft, loop, "Thread::Queue#pop"),
                                .state = STATE_WAIT};
    draft_spans(&draft, 100, idle);
    for (int worker = 0; worker < 2; worker++) {
        process_id process =
            profile_writer_process(draft.writer, 200 + worker, 2, "3.4.8", SAMPLE_START);
        profile_writer_process_title(draft.writer, process,
                                     test_format("puma: cluster worker %d: 100", worker));
        for (uint32_t serial = 1; serial <= 5; serial++) {
            draft.time = SAMPLE_START;
            draft.thread =
                profile_writer_thread(draft.writer, process, serial,
                                      1000 + 10 * worker + (int)serial, serial == 1, draft.time);
            struct profile_span busy = {.cpu = MILLISECOND / (2 - (unsigned)worker), .stack = loop};
            draft_spans(&draft, 100, serial == 4 ? busy : idle);
        }
    }
    json_t *profile = convert(&draft, NO_OPTIONS);
    cr_expect(json_equal(json_at(profile, "meta/initialVisibleThreads"), json_parse("[7,4]")));
    cr_expect_eq(json_number_at(profile, "threads/7/tid"), 1014);
    cr_expect_eq(json_number_at(profile, "threads/4/tid"), 1004);
    cr_expect_str_eq(json_text_at(profile, "threads/6/name"), "main (…worker 1: 100)");
    cr_expect_str_eq(json_text_at(profile, "threads/6/processType"), "default");
    cr_expect_str_neq(json_text_at(profile, "threads/1/processType"), "default");
    cr_expect_str_eq(firefox_string(profile, json_number_at(profile, "shared/sources/filename/0")),
                     "puma-6.0.0/lib/puma/thread_pool.rb");
}

Test(firefox, a_pid_that_execs_gives_two_tracks)
{
    struct draft draft = draft_open("exec.rbsample", SAMPLE_START);
    draft_spans(&draft, 3, (struct profile_span){0});
    process_id second = profile_writer_process(draft.writer, 100, 2, "3.4.8", draft.time);
    draft.thread = profile_writer_thread(draft.writer, second, 1, 100, true, draft.time);
    draft_spans(&draft, 4, (struct profile_span){0});
    command_output(ARGS(RBSAMPLE, "report", draft_finish(&draft), "-o", "exec.json"));
    json_t *threads = json_at(firefox_read("exec.json"), "threads");
    cr_expect_str_neq(json_text_at(threads, "0/pid"), json_text_at(threads, "1/pid"));
    cr_expect_not(json_equal(json_at(threads, "0/tid"), json_at(threads, "1/tid")));
}
