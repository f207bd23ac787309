/* `rbsample report` as it is typed: its pages, its JSON, its files and its refusals. */
#include "rbsample/base/file.h"
#include "rbsample/report/report.h"
#include "report/report_test.h"

#include <fcntl.h>
#include <sys/stat.h>

Test(report, the_default_page_says_where_the_time_went)
{
    const char *page = REPORT("--");
    expect_contains(page, "3 threads in 2 processes used 225 ms of CPU time in 490 ms");
    expect_contains(page, "Threads waited 30 ms for the GVL, 100% of it behind Tree#walk.");
    expect_contains(
        page, "GC took 20 ms (8.0% of the running time), 100% of it set off by Shop#checkout");
    cr_expect_str_eq(line_with(page, "  sleep\n"), "40.5% 300 ms sleep");
    cr_expect_str_eq(line_with(page, "  tree\n"), "13.3% 30 ms 13.3% 30 ms tree");
    cr_expect_str_eq(line_with(strstr(page, "by method"), "Shop#total"),
                     "44.4% 100 ms 44.4% 100 ms Shop#total /srv/shop/shop.rb:2");
    cr_expect_str_eq(line_with(page, "libz"), "17.8% 40 ms 17.8% 40 ms deflate libz.so.1");
    cr_expect_str_eq(line_with(page, "GET /cart"),
                     "100.0% 140 ms 1 140 ms 140 ms 140 ms GET /cart");
    expect_contains(page,
                    "Sampled 441 times at 1,000 Hz and missed 49, so the real rate was 900 Hz");
    expect_contains(page, "paused for 7.0 ms");
    expect_contains(page, "cut at the depth limit: 2 of 700");
    expect_lacks(page, "\033");
}

Test(report, counts_every_kind_of_faulty_stack)
{
    struct draft draft = draft_open("faulty.rbsample", SAMPLE_START);
    stack_id stack = draft_call(&draft, 0, "<main>", "/srv/shop/shop.rb", 1);
    draft_spans(&draft, 90, (struct profile_span){.stack = stack});
    profile_writer_stats(draft.writer, &(struct profile_stats){.duration = 100 * MILLISECOND,
                                                               .ticks = 100,
                                                               .samples = 90,
                                                               .lost_samples = 10,
                                                               .uncertain_stacks = 3,
                                                               .failed_unwinds = 4});
    const char *page = command_output(ARGS(RBSAMPLE, "report", draft_finish(&draft)));
    expect_contains(page, "could not be read: 10 of 100");
    expect_contains(page, "changed while they were read: 3 of 100");
    expect_contains(page, "not unwound to their root: 4 of 100");
}

Test(report, json_has_rows_and_the_recordings_counts)
{
    json_t *report = json_parse(REPORT("-f", "json"));
    cr_expect_str_eq(json_text_at(report, "measure"), "cpu");
    cr_expect_str_eq(json_text_at(report, "by"), "method");
    cr_expect_str_eq(json_text_at(report, "unit"), "ms");
    cr_expect_eq(json_number_at(report, "total"), SAMPLE_CPU_MS);
    cr_expect_eq(json_array_size(json_at(report, "rows")), 10);
    cr_expect_str_eq(json_text_at(report, "rows/5/name"), SAMPLE_ODD_NAME);
    cr_expect_eq(json_number_at(report, "rows/6/total"), 200);
    json_t *recording = json_at(report, "recording");
    cr_expect_eq(json_number_at(recording, "duration_ms"), 490);
    cr_expect_eq(json_number_at(recording, "rate_hz"), 1000);
    cr_expect_eq(json_number_at(recording, "ticks"), 441);
    cr_expect_eq(json_number_at(recording, "missed_ticks"), 49);
    cr_expect_eq(json_number_at(recording, "cut_stacks"), 2);
    cr_expect_str_eq(json_text_at(recording, "meta/revision"), "abc123");
    cr_expect(json_is_true(json_at(recording, "complete")));
}

Test(report, filters_combine)
{
    json_t *report = json_parse(REPORT(
        "-f", "json", "--measure", "wall", "--pid", "100", "--thread", "m*", "--label", "GET*",
        "--from", "90ms", "--to", "0.13", "--native", "none", "--no-gc", "--limit", "1"));
    cr_expect_eq(json_number_at(report, "total"), 40);
    cr_expect_eq(json_array_size(json_at(report, "rows")), 1);
    cr_expect_str_eq(json_text_at(report, "rows/0/name"), "Zlib.deflate");
}

Test(report, a_method_may_be_given_by_the_end_of_its_name)
{
    const char *page = REPORT("--method", "checkout");
    expect_contains(page, "160 ms (71.1%) total");
    cr_expect_str_eq(line_with(page, "<main>"), "0.0% 0 ms 71.1% 160 ms <main>");
    cr_expect_str_eq(line_with(page, "shop.rb:8"), "0.0% 0 ms 26.7% 60 ms /srv/shop/shop.rb:8");
    json_t *method =
        json_at(json_parse(REPORT("--method", "Shop#checkout", "-f", "json")), "method");
    cr_expect_str_eq(json_text_at(method, "callees/0/name"), "Shop#total");
}

static double cpu_of(const char *const *names)
{
    const char *text = command_output(args_join(ARGS(RBSAMPLE, "report", "-f", "json"), names));
    return json_number_at(json_parse(text), "total");
}

Test(report, a_recording_is_named_by_its_profile_or_its_folder)
{
    REPORT("-o", "a.trace.json.gz");
    cr_expect_eq(cpu_of(ARGS("a.trace.json.gz")), SAMPLE_CPU_MS);
    cr_assert_eq(mkdir(test_path("runs"), 0700), 0);
    sample_write("runs/1.rbsample", SECOND);
    sample_write("runs/2.rbsample", 2 * SECOND);
    cr_expect_eq(cpu_of(ARGS("runs", sample_write("renamed.bin", 0))), 3 * SAMPLE_CPU_MS);
}

static void expect_refusal(const char *const *args, int status, const char *message)
{
    struct outcome run = command_run(args_join(ARGS(RBSAMPLE, "report"), args));
    cr_expect_eq(run.status, status, "status %d for: %s", run.status, run.err);
    expect_contains(run.err, message);
    cr_expect_str_empty(run.out);
}

Test(report, wrong_usage_is_status_2)
{
    expect_refusal(ARGS("--no-gc"), 2, "name a recording");
    expect_refusal(ARGS("a", "--colour"), 2, "--colour");
    expect_refusal(ARGS("a", "--measure", "fun"), 2, "wall, cpu, gvl-wait");
    expect_refusal(ARGS("a", "-f", "xml"), 2, "firefox, ");
    expect_refusal(ARGS("a", "-o", "a.xml"), 2, "--format");
    expect_refusal(ARGS("a", "--from", "-1"), 2, "500ms");
    expect_refusal(ARGS("a", "--from", "nan"), 2, "500ms");
    expect_refusal(ARGS("a", "--from", "2s", "--to", "1s"), 2, "later than --from");
    expect_refusal(ARGS("a", "--limit", "0"), 2, "from 1 to");
    expect_refusal(ARGS("a", "--pid", "12x"), 2, "whole number");
    expect_refusal(ARGS("a", "--by", "gem", "-f", "dot"), 2, "not for dot");
    expect_refusal(ARGS("a", "--by", "gem", "--method", "total"), 2, "takes no --by");
    expect_refusal(ARGS("a", "--source", "-o", "a.html"), 2, "only a Firefox profile");
}

Test(report, failures_are_status_1_and_replace_nothing)
{
    sample_write("a.rbsample", 0);
    test_file_write("old.txt", "precious");
    test_file_write("lone.json", "{}");
    cr_assert_eq(mkfifo(test_path("pipe.rbsample"), 0600), 0);
    expect_refusal(ARGS("missing.rbsample", "-o", "old.txt"), 1, "No such file");
    expect_refusal(ARGS(test_file_write("x.rbsample", "puts 1 # and so on")), 1, "not an rbsample");
    expect_refusal(ARGS("lone.json"), 1, "lone.rbsample is missing");
    expect_refusal(ARGS("pipe.rbsample"), 1, "not a regular file");
    expect_refusal(ARGS("a.rbsample", "--method", "Shop", "-o", "old.txt"), 1, "Shop#checkout");
    expect_refusal(ARGS("a.rbsample", "-f", "text", "-o", "a.rbsample"), 1, "is a recording");
    expect_refusal(ARGS("a.rbsample", "-f", "text", "-o", "/dev/full"), 1, "No space left");
    cr_expect_str_eq(test_file_read("old.txt"), "precious");
}

static const char *summary_of(const char *recording)
{
    SCOPED(profile_free_scoped) struct profile *profile = sample_load(recording, NULL);
    SCOPED_FD int fd = open(test_path("summary"), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    struct error error;
    cr_assert(report_write_summary(profile, fd, false, &error));
    return test_file_read("summary");
}

Test(summary, native_frames_fold_into_their_method)
{
    const char *summary = summary_of(sample_write("a.rbsample", 0));
    cr_expect_str_eq(line_with(summary, "deflate"), "17.8% 40 ms 17.8% 40 ms Zlib.deflate");
    expect_contains(summary, "100% of it behind Tree#walk");
}

Test(summary, a_program_that_waited_is_shown_waiting_without_its_idle_threads)
{
    struct draft draft = draft_open("a.rbsample", SAMPLE_START);
    stack_id query = draft_call(&draft, 0, "Store#query", "store.rb", 4);
    draft_spans(&draft, 20, (struct profile_span){.cpu = MILLISECOND, .stack = query});
    draft_spans(&draft, 1,
                (struct profile_span){.wall = SECOND, .stack = query, .state = STATE_IO});
    draft.thread = profile_writer_thread(draft.writer, draft.process, 2, 101, false, SAMPLE_START);
    stack_id spare = draft_call(&draft, 0, "Pool#spare", "pool.rb", 1);
    draft_spans(&draft, 1,
                (struct profile_span){.wall = SECOND, .stack = spare, .state = STATE_WAIT});
    const char *summary = summary_of(draft_finish(&draft));
    expect_contains(summary, "mostly waited");
    cr_expect_str_eq(line_with(summary, "store.rb:4"), "100.0% 1.02 s store.rb:4 Store#query");
    expect_lacks(summary, "Pool#spare");
    expect_contains(summary, "Idle threads are left out: they waited 1.00 s");
}

Test(summary, the_thread_that_a_script_joined_is_not_taken_for_idle)
{
    struct draft draft = draft_open("a.rbsample", SAMPLE_START);
    stack_id join = draft_call(&draft, 0, "Script#join", "script.rb", 9);
    draft_spans(&draft, 100, (struct profile_span){.cpu = MILLISECOND, .stack = join});
    draft_spans(&draft, 1,
                (struct profile_span){.wall = SECOND, .stack = join, .state = STATE_WAIT});
    draft.thread = profile_writer_thread(draft.writer, draft.process, 2, 101, false, SAMPLE_START);
    draft.time = SAMPLE_START;
    stack_id fetch = draft_call(&draft, 0, "Script#fetch", "script.rb", 4);
    draft_spans(&draft, 1,
                (struct profile_span){.wall = SECOND, .stack = fetch, .state = STATE_IO});
    const char *summary = summary_of(draft_finish(&draft));
    expect_contains(line_with(summary, "script.rb:4"), "1.00 s");
    expect_lacks(summary, "idle");
}

Test(summary, pauses_are_shared_among_the_processes_that_were_stopped)
{
    struct draft draft = draft_open("a.rbsample", SAMPLE_START);
    for (int pid = 1; pid <= 4; pid++) {
        process_id process = profile_writer_process(draft.writer, pid, 1, "3.4.8", SAMPLE_START);
        draft.thread = profile_writer_thread(draft.writer, process, 1, pid, true, SAMPLE_START);
        draft.time = SAMPLE_START;
        draft_spans(&draft, 1000, (struct profile_span){.cpu = MILLISECOND});
    }
    profile_writer_stats(draft.writer, &(struct profile_stats){.duration = SECOND,
                                                               .ticks = 1000,
                                                               .stops = 4000,
                                                               .paused = 80 * MILLISECOND});
    expect_contains(summary_of(draft_finish(&draft)), "80 ms in all, 2.0% of the time of each");
}

Test(summary, a_program_that_was_short_of_a_cpu_is_not_said_to_have_waited)
{
    struct draft draft = draft_open("a.rbsample", SAMPLE_START);
    draft_spans(&draft, 1000, (struct profile_span){.cpu = MILLISECOND / 4});
    const char *summary = summary_of(draft_finish(&draft));
    expect_contains(summary, "had a CPU only 25% of the time");
    expect_lacks(summary, "waited");
}

Test(report, a_chain_of_a_librarys_wrappers_takes_one_row)
{
    struct draft draft = draft_open("a.rbsample", SAMPLE_START);
    stack_id stack = draft_call(&draft, 0, "Server#run", "server.rb", 1);
    for (int i = 0; i < 20; i++)
        stack =
            draft_call(&draft, stack, test_format("Layer%02d#call", i), "/gems/rack-3.0/a.rb", 1);
    for (int i = 0; i < 2; i++) {
        stack_id action =
            draft_call(&draft, stack, test_format("Posts#action%d", i), "posts.rb", 1);
        stack_id leaf = draft_call(&draft, action, "(eval)", "(eval)", 1);
        draft_spans(&draft, 10, (struct profile_span){.cpu = MILLISECOND, .stack = leaf});
    }
    const char *page = command_output(ARGS(RBSAMPLE, "report", draft_finish(&draft)));
    expect_contains(page, "Server#run");
    expect_contains(page, "Posts#action1");
    expect_lacks(page, "Layer05");
}
