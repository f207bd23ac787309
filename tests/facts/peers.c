/* What blocked threads wait on, in a snapshot and in a recording. */
#include "support/harness.h"

#define WAITS FIXTURE("incidents/waits.rb")

struct scene {
    struct child *target;
    json_t *truth;
    nanoseconds began;
};

static struct scene scene_start(const char *const *command)
{
    struct scene scene = {.began = clock_now(), .target = child_start(command)};
    scene.truth = json_parse(child_wait_line(scene.target, "truth"));
    child_wait_line(scene.target, "ready");
    return scene;
}

/* Ruby counts a thread as asleep in the short calls that lead up to its wait. */
static bool has_settled(json_t *process)
{
    json_each (thread, json_at(process, "threads")) {
        if (!json_array_size(json_at(thread, "waiting_on")) ||
            (json_is_number(json_at(thread, "blocked_ms")) &&
             json_number_at(thread, "blocked_ms") < 20))
            return false;
    }
    return true;
}

static json_t *settled_snapshot(const char *const *launcher, const char *pid)
{
    const char *const *command = args_join(launcher, ARGS("snapshot", "--json", "--pid", pid));
    json_t *process;
    WAIT_UNTIL(has_settled(process = json_at(json_parse(command_output(command)), "processes/0")));
    return process;
}

static json_t *expect_wait(json_t *process, const char *thread, const char *kind, const char *peer)
{
    json_t *wait = json_pick(json_at(snapshot_thread(process, thread), "waiting_on"), "kind", kind);
    expect_contains(json_text_at(wait, "peer"), peer);
    return wait;
}

static void expect_tcp_peers(json_t *process, json_t *truth)
{
    expect_wait(process, "read", "tcp", json_text_at(truth, "silent"));
    expect_wait(process, "select", "tcp", json_text_at(truth, "silent"));
    expect_wait(process, "connect", "tcp", json_text_at(truth, "full"));
    expect_wait(process, "accept", "listener", json_text_at(truth, "listener"));
}

static void expect_every_peer(struct scene scene)
{
    json_t *process = settled_snapshot(ARGS(RBSAMPLE), scene.target->pid_text);
    json_t *truth = scene.truth;
    expect_tcp_peers(process, truth);
    expect_wait(process, "select", "unix", json_text_at(truth, "unix"));
    expect_wait(process, "unix", "unix", json_text_at(truth, "unix"));
    expect_wait(process, "open", "file", "/queue.fifo");
    cr_expect_eq(json_number_at(expect_wait(process, "pipe", "pipe", "pipe:["), "pid"),
                 json_number_at(truth, "locker"));
    cr_expect_eq(json_number_at(expect_wait(process, "flock", "lock", "/jobs.lock"), "pid"),
                 json_number_at(truth, "locker"));
    json_t *child = expect_wait(process, "child", "child", "process");
    cr_expect_eq(json_number_at(child, "pid"), json_number_at(truth, "sleeper"));
    cr_expect_str_eq(json_text_at(child, "command"), "sleep");
}

/* Ruby's ways of waiting changed in 3.0 and in 3.3. */
#define WAITING_RUBIES(X, ...)                 \
    X(__VA_ARGS__, conda_2_7_2, "conda-2.7.2") \
    X(__VA_ARGS__, system, "system")           \
    MODERN_RUBIES(X, __VA_ARGS__)

TEST_ON(WAITING_RUBIES, peers, of_each_kind_are_in_a_snapshot)
{
    expect_every_peer(scene_start(test_ruby_command(ruby, ARGS(WAITS))));
}

TEST_ON(MODERN_RUBIES, peers, of_m_n_threads_are_in_a_snapshot)
{
    setenv("RUBY_MN_THREADS", "1", 1);
    expect_every_peer(scene_start(test_ruby_command(ruby, ARGS(WAITS))));
}

/* rbsample where it cannot borrow sockets. Its system calls are listed in the file "calls". */
static const char *const *without_pidfd_getfd(void)
{
    return args_join(ARGS("env", "ASAN_OPTIONS=detect_leaks=0", test_tool("strace"), "-f", "-o",
                          "calls", "-e", "inject=pidfd_getfd:error=EPERM"),
                     ARGS(RBSAMPLE));
}

Test(peers, are_found_in_another_network_namespace_with_or_without_pidfd_getfd)
{
    require_root();
    struct scene scene = scene_start(
        args_join(ARGS("unshare", "--net", "sh", "-c", "ip link set lo up && exec \"$@\"", "sh"),
                  test_ruby_command("system", ARGS(WAITS))));
    expect_every_peer(scene);
    expect_tcp_peers(settled_snapshot(without_pidfd_getfd(), scene.target->pid_text), scene.truth);
    expect_contains(test_file_read("calls"), "net/tcp");
}

static long count_calls(const char *pattern)
{
    return strtol(command_run(ARGS("grep", "-c", pattern, "calls")).out, NULL, 10);
}

Test(peers, of_a_crowd_take_one_reading_of_each_list_and_a_lock_has_its_own_holder)
{
    const long each = 20;
    struct scene scene = scene_start(
        test_ruby_command("system", ARGS(FIXTURE("incidents/crowd.rb"), test_format("%ld", each))));
    const char *pid = scene.target->pid_text;
    json_t *process = settled_snapshot(ARGS(RBSAMPLE), pid);
    cr_expect_eq(json_number_at(expect_wait(process, "range", "lock", "/ranges.lock"), "pid"),
                 json_number_at(scene.truth, "holder"));
    cr_expect_null(json_object_get(expect_wait(process, "left", "lock", "/left.lock"), "pid"));

    command_output(args_join(without_pidfd_getfd(), ARGS("snapshot", "--no-children", "-p", pid)));
    cr_expect_eq(count_calls("\"net/tcp\""), 1);
    cr_expect_eq(count_calls("\"/proc/locks\""), 1);
    /* A reading of every child for every thread would be more than this by itself. */
    cr_expect_lt(count_calls("openat(.*/\\(children\\|status\\)\""), each * each);
}

TEST_ON(WAITING_RUBIES, peers, of_system_leave_out_earlier_children)
{
    const char *script = "spawn('sleep', '600'); system('sh', '-c', 'echo child $$; exec cat')";
    struct child *target = child_start(test_ruby_command(ruby, ARGS("-e", script)));
    double child = strtod(child_wait_line(target, "child"), NULL);
    const char *const *snapshot = ARGS(RBSAMPLE, "snapshot", "--json", "--pid", target->pid_text);
    json_t *waits;
    WAIT_UNTIL(json_array_size(waits = json_object_get(json_at(json_parse(command_output(snapshot)),
                                                               "processes/0/threads/0"),
                                                       "waiting_on")) &&
               strcmp(json_text_at(waits, "0/kind"), "child") == 0);
    cr_expect_eq(json_array_size(waits), 1);
    cr_expect_eq(json_number_at(waits, "0/pid"), child);
}

Test(peers, a_report_says_why_it_has_none)
{
    struct child *recorder = run_launch(
        ARGS("--mode", "cpu"), test_ruby_command("system", ARGS(FIXTURE("spin.rb"), "--cued")));
    run_wait_for(recorder, NO_OPTIONS, SPIN_STACK, 0);
    struct run run = run_finish(recorder);
    struct outcome report = command_run(ARGS(RBSAMPLE, "report", run.recording, "--by", "peer"));
    expect_contains(report.out, "has no waits, and so no peers");
}

/* Looking a peer up is put off while that would take too much of the sampler's time. */
static json_t *await_peer(const char *name, const char *const *filters)
{
    struct run run = {.recording = "run.rbsample"};
    json_t *peers;
    for (nanoseconds start = clock_now();
         table_self(peers = run_table(run, "wall", "peer", filters), name) == 0;)
        test_pause(start, test_format("%s in %s", name, json_show(peers)));
    return peers;
}

Test(peers, a_read_from_a_silent_server_is_explained_now_and_afterwards)
{
    struct scene scene = scene_start(test_ruby_command("system", ARGS(WAITS)));
    const char *pid = scene.target->pid_text;
    const char *silent = json_text_at(scene.truth, "silent");
    settled_snapshot(ARGS(RBSAMPLE), pid);
    nanoseconds settled = clock_now();
    struct child *recorder = run_start(pid, NO_OPTIONS);
    run_wait_for(recorder, NO_OPTIONS, ";Object#fetch_prices;", 1000);
    for (const char *const *name =
             ARGS("*/db.sock", "*/jobs.lock (lock)", "(child sleep)", "*(listening)", "*.fifo");
         *name; name++)
        await_peer(*name, NO_OPTIONS);
    double known_ms =
        json_number_at(await_peer(silent, ARGS("--thread", "read")), "recording/duration_ms");
    struct run run = run_stop(recorder);

    double least = (double)(clock_now() - settled) / MILLISECOND;
    json_t *reader;
    WAIT_UNTIL((reader = snapshot_thread(snapshot_take(pid, NO_OPTIONS), "read")) &&
               json_number_at(reader, "blocked_ms") > 1100);
    /* The scheduler's clock leaves out the time that a hypervisor takes. */
    cr_expect_geq(json_number_at(reader, "blocked_ms"), least / 2);
    cr_expect_leq(json_number_at(reader, "blocked_ms"),
                  (double)(clock_now() - scene.began) / MILLISECOND);
    const char *text = command_output(ARGS(RBSAMPLE, "snapshot", "--pid", pid, "--locals"));
    expect_contains(text, "\nStuck: thread 2 \"read\" for ");
    expect_contains(text, test_format(" s on tcp %s\n    in Object#fetch_prices", silent));
    expect_contains(text, test_format("port = %s\n", strchr(silent, ':') + 1));

    json_t *peers = run_table(run, "wall", "peer", NO_OPTIONS);
    json_t *own = run_table(run, "wall", "peer", ARGS("--thread", "read"));
    cr_expect_eq(json_array_size(json_at(own, "rows")), 1, "%s", json_show(own));
    cr_expect_eq(table_self(peers, silent), table_self(own, silent), "%s", json_show(peers));
    expect_contains(command_output(ARGS(RBSAMPLE, "report", run.recording, "--by", "peer")),
                    silent);

    const char *moment = test_format("%.1fms", known_ms - 0.5);
    const char *past =
        command_output(ARGS(RBSAMPLE, "snapshot", run.recording, "--at", moment, "--json"));
    json_t *then = json_at(json_parse(past), "processes/0");
    expect_wait(then, "read", "tcp", silent);
    json_pick(json_at(snapshot_thread(then, "read"), "frames"), "label", "Object#fetch_prices");
}
