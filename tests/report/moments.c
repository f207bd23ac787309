/* `snapshot RECORDING --at`, on recordings whose every moment is known. */
#include "report/report_test.h"
#include "support/harness.h"

#include <signal.h>

static void add_wait(struct draft *draft, const char *method, nanoseconds length)
{
    stack_id stack = draft_call_c(draft, draft_call(draft, 0, method, "/app.rb", 1), "IO#read");
    draft_spans(draft, 1, (struct profile_span){.stack = stack, .state = STATE_IO, .wall = length});
}

static void add_death(struct draft *draft, int pid, int signal, nanoseconds after)
{
    draft->process = profile_writer_process(draft->writer, pid, 1, "3.4.8", SAMPLE_START);
    draft->thread =
        profile_writer_thread(draft->writer, draft->process, 1, pid, true, SAMPLE_START);
    draft->time = SAMPLE_START;
    add_wait(draft, "Worker#run", after);
    profile_writer_thread_end(draft->writer, draft->thread, draft->time);
    profile_writer_process_end(draft->writer, draft->process, draft->time, signal);
}

/* Process 100 waits in Shop#early for 4 s, and then in Shop#late for 6 s. */
static struct draft draft_shop(const char *name, nanoseconds start)
{
    struct draft draft = draft_open(name, start);
    add_wait(&draft, "Shop#early", 4 * SECOND);
    add_wait(&draft, "Shop#late", 6 * SECOND);
    profile_writer_stats(draft.writer, &(struct profile_stats){.duration = 10 * SECOND});
    return draft;
}

static struct outcome at(const char *time)
{
    return command_run(ARGS("env", "TZ=UTC", RBSAMPLE, "snapshot", ".", "--at", time));
}

Test(moments, have_a_death_only_near_its_time_or_at_the_end_and_then_say_when)
{
    struct draft draft = draft_shop("a.rbsample", SAMPLE_START);
    add_death(&draft, 200, SIGSEGV, 2 * SECOND);
    add_death(&draft, 300, SIGTERM, 3 * SECOND);
    draft_finish(&draft);
    const char *crash = "Process 200, Ruby 3.4.8, at 2023-11-14 22:13:22.000 UTC: \nCrashed";
    expect_lacks(at("1s").out, "Crashed");
    expect_contains(at("2500ms").out, crash);
    expect_lacks(at("8s").out, "Crashed");
    expect_contains(at("end").out, crash);
    expect_lacks(at("end").out, "Process 300");
}

Test(moments, between_two_recordings_are_refused)
{
    struct draft first = draft_shop("a.rbsample", SAMPLE_START);
    struct draft second = draft_shop("b.rbsample", SAMPLE_START + 60 * SECOND);
    draft_finish(&first);
    draft_finish(&second);
    expect_refusal(at("30s"), 1, "no Ruby was being sampled at 2023-11-14 22:13:50");
    expect_contains(at("63s").out, "for 3.0 s or more in IO#read");
}

static bool may_be_longer_at(const char *time)
{
    const char *text =
        command_output(ARGS(RBSAMPLE, "snapshot", "--json", "--at", time, "a.rbsample"));
    return json_is_true(json_at(json_parse(text), "processes/0/threads/0/may_be_longer"));
}

Test(moments, say_when_a_wait_began_before_the_recording)
{
    struct draft draft = draft_shop("a.rbsample", SAMPLE_START);
    draft_finish(&draft);
    expect_contains(at("3s").out, "for 3.0 s or more in IO#read\n    in Shop#early");
    expect_contains(at("7s").out, "for 3.0 s in IO#read\n    in Shop#late");
    cr_expect(may_be_longer_at("3s"));
    cr_expect_not(may_be_longer_at("7s"));
}

Test(unsampled_time, is_not_a_thread)
{
    struct draft draft = draft_shop("a.rbsample", SAMPLE_START);
    thread_id rest = profile_writer_thread(draft.writer, draft.process, 2, 0, false, SAMPLE_START);
    profile_writer_thread_name(draft.writer, rest, SAMPLE_START, "(unsampled)");
    profile_writer_span(draft.writer, rest,
                        &(struct profile_span){.start = SAMPLE_START,
                                               .stack = draft_call_c(&draft, 0, "(unsampled)"),
                                               .state = STATE_NATIVE,
                                               .cpu = 20 * MILLISECOND});
    profile_writer_thread_end(draft.writer, draft.thread, draft.time - SECOND);
    const char *const *report = ARGS(RBSAMPLE, "report", draft_finish(&draft));
    expect_lacks(at("1s").out, "unsampled");
    expect_contains(at("end").out, "Shop#late");
    const char *text = command_output(report);
    expect_contains(text, "1 thread in 1 process used 20 ms");
    expect_lacks(text, "fibers");
    expect_lacks(text, "The GVL by process");
    json_t *table = json_parse(command_output(args_join(report, ARGS("-f", "json"))));
    cr_expect_eq(json_number_at(table, "gvl/0/threads"), 1);
}
