/* Holding recordings, snapshots and heaps against what the worker's source says. */
#include "guest/worker.h"

struct run worker_expect_recording(const char *step, const char *capture)
{
    struct run run = {test_format("%s.rbsample", step), guest_step_succeeded(step)};
    const struct collapsed *stacks = run_stacks(run, NO_OPTIONS);
    cr_expect_gt(collapsed_count(stacks, ";<main>[^;]*;Order.total;"), 0, "%s: %s", step,
                 collapsed_show(stacks));
    cr_expect_gt(collapsed_count(stacks, ";block in <main>[^;]*;Object#nap;Kernel#sleep;"), 0,
                 "%s: %s", step, collapsed_show(stacks));
    json_t *report = json_parse(run_report(run, "json", NO_OPTIONS));
    cr_expect_str_eq(json_text_at(report, "recording/capture"), capture, "%s: %s", step,
                     run.outcome.err);
    return run;
}

static const char *output_of(const char *prefix, const char *command)
{
    return guest_step_succeeded(test_format("%s-%s", prefix, command)).out;
}

void worker_expect_attached_jobs(const char *prefix, const char *capture)
{
    worker_expect_recording(test_format("%s-attach", prefix), capture);
    json_t *process = json_at(json_parse(output_of(prefix, "snapshot")), "processes/0");
    expect_contains(json_show(snapshot_thread(process, "napper")), "Object#nap");
    json_t *classes = json_at(json_parse(output_of(prefix, "heap")), "rows");
    cr_expect_eq(json_number_at(json_pick(classes, "name", "Invoice"), "objects"), 1234);

    const char *doctor = output_of(prefix, "doctor");
    expect_contains(doctor, test_format("Capture     %s", capture));
    expect_lacks(doctor, "JIT");
}
