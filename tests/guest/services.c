/* The shipped unit under systemd, and the daemon with what the Kubernetes manifest grants. */
#include "guest/worker.h"

/* SETGID, SETUID, DAC_READ_SEARCH, SYS_PTRACE, SYS_NICE, PERFMON and BPF. */
#define CAPABILITIES "CapEff:\t000000c0008800c4"

static void expect_daemon(const char *step, const char *capture, bool is_root)
{
    struct run run = worker_expect_recording(step, capture);
    const char *status = test_file_read(test_format("%s.process", step));
    expect_contains(status, CAPABILITIES);
    expect_contains(status, "NoNewPrivs:\t1");
    test_expect_contains(status, "Uid:\t0\t", is_root, __FILE__, __LINE__);
    expect_contains(run.outcome.err, "worker.rb");
    expect_lacks(run.outcome.err, "no permission");
}

/* The worker is another user's, in namespaces of its own, as in a pod. */
Test(services, profile_another_users_ruby)
{
    command_output(ARGS("cp", BUILD_DIR "/packaging/rbsample.service",
                        SOURCE_DIR "/packaging/kubernetes/daemonset.yaml", "."));
    struct guest guest = {"6.1-amd64", "debian-12-amd64", .options = ARGS("--systemd")};
    const char *job =
        test_format(". /fixtures/guest/hosts.sh\n"
                    ". /fixtures/guest/services.sh\n"
                    "install_unit\n"
                    "echo 2 >/proc/sys/kernel/yama/ptrace_scope\n"
                    "start_worker root unshare -fpm --mount-proc su app -c 'exec \"$@\"' -- sh\n"
                    "run_unit strict-unit\n"
                    "%s\n"
                    "echo 2 >/proc/sys/kernel/perf_event_paranoid\n"
                    "run_pod pod\n"
                    "run_unit unit",
                    guest_runs_all() ? "run_pod strict-pod" : "");
    guest_run(guest, job);

    /* As Debian ships it, perf_event_paranoid keeps perf events from CAP_PERFMON. */
    expect_daemon("strict-unit", "ptrace", false);
    if (guest_runs_all())
        expect_daemon("strict-pod", "ptrace", true);
    expect_daemon("pod", "kernel", true);
    expect_daemon("unit", "kernel", false);
}
