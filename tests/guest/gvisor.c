/* gVisor, whose procfs and ptrace differ from Linux's. It runs here, with no emulator. */
#include "guest/worker.h"

#define WARNING "like gVisor"

/* The sandbox has no network and writes only to its own memory, so tar brings the results out. */
static void run_in_gvisor(const char *commands)
{
    static const char script[] =
        "set -o pipefail; timeout 1200 \"$0\" --root=\"$PWD/.state\" --rootless --network=none "
        "--ignore-cgroups do sh -c 'mkdir job && cd job && sh ../job.sh >&2 && tar -c .' "
        "2> >(cat >&2) | tar -x";
    test_cached("guests/gvisor/.complete");
    test_file_write("job.sh",
                    test_format("PATH='" BUILD_DIR "':$PATH fixtures='" SOURCE_DIR "/fixtures'\n"
                                "scratch=$PWD/..\n"
                                ". \"$fixtures/guest/steps.sh\"\n"
                                ". \"$fixtures/guest/hosts.sh\"\n%s\n",
                                commands));
    guest_finish(
        child_start(ARGS("bash", "-c", script, test_cached("guests/gvisor/usr/bin/runsc"))));
}

Test(gvisor, stops_running_threads_and_says_what_is_missing)
{
    run_in_gvisor(test_format(
        "start_worker root\n"
        "main_jobs root root\n"
        "attach native root --native all\n"
        "attach allocations root --allocations\n"
        "launch exec root ruby --disable-gems \"$fixtures/guest/exec_once_seen.rb\" "
        "\"$scratch/exec.rbsample\"\n"
        "kill $pid\n%s",
        guest_runs_all() ? "step kills ruby \"$fixtures/guest/kills.rb\" 100 ruby ptrace" : ""));

    expect_contains(worker_expect_recording("root-launch", "ptrace").outcome.err, WARNING);
    worker_expect_attached_jobs("root", "ptrace");
    expect_contains(guest_step("root-doctor").out, WARNING);
    expect_lacks(guest_step("root-doctor").out, "Missing     nothing");
    expect_refusal(guest_step("allocations"), 1, "sandbox");

    const struct collapsed *stacks =
        run_stacks(worker_expect_recording("native", "ptrace"), NO_OPTIONS);
    cr_expect_gt(collapsed_count(stacks, "^;_start;.*;Order.total;"), 0, "%s",
                 collapsed_show(stacks));
    worker_expect_recording("exec", "ptrace");
    if (guest_runs_all())
        cr_expect_eq(json_number_at(json_parse(guest_step_succeeded("kills").out), "answered"),
                     100);
}
