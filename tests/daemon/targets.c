/* Which processes the daemon samples. */
#include "daemon.h"

#include <signal.h>
#include <unistd.h>

static pid_t fork_child(struct child *target)
{
    json_t *done = target_do(target, "fork { Process.setproctitle('a worker'); sleep }");
    return (pid_t)strtol(json_text_at(done, "result"), NULL, 10);
}

Test(targets, a_pid_brings_its_children_and_is_served_after_its_end)
{
    struct child *target = target_start();
    pid_t older = fork_child(target);
    struct daemon daemon = daemon_start_on(target, NO_OPTIONS);
    pid_t younger = fork_child(target);
    WAIT_UNTIL(daemon_has_seen(daemon, older) && daemon_has_seen(daemon, younger));
    WAIT_UNTIL(strstr(daemon_get(daemon, "/processes"), "a worker"));
    kill(-target->pid, SIGKILL);
    WAIT_UNTIL(strstr(daemon_log(daemon), "there is no Ruby to sample"));

    json_t *processes = json_at(json_parse(daemon_get(daemon, "/processes")), "processes");
    cr_expect_eq(json_array_size(processes), 3);
    json_each (process, processes)
        cr_expect(json_is_true(json_at(process, "ended")), "%s", json_show(process));
    json_pick(processes, "title", "a worker");
    expect_contains(daemon_stop(daemon), test_format("no longer sampling process %d", younger));
}

Test(targets, a_pidfile_is_followed_across_restarts)
{
    struct daemon daemon = daemon_start(ARGS("--pidfile", "app.pid"));
    WAIT_UNTIL(strstr(daemon_log(daemon), "cannot read app.pid"));
    for (const char *const *form = ARGS("", "\xEF\xBB\xBF "); *form; form++) {
        struct child *target = target_start();
        pid_t worker = fork_child(target);
        test_file_write("app.pid", test_format("%s%d%s", *form, target->pid, **form ? "\r\n" : ""));
        WAIT_UNTIL(daemon_has_seen(daemon, target->pid) && daemon_has_seen(daemon, worker));
        kill(-target->pid, SIGKILL);
        WAIT_UNTIL(
            strstr(daemon_log(daemon), test_format("%d, which is not running", target->pid)));
    }
    expect_near(daemon_metric(daemon, "rbsample_processes_attached_total"), 4, 0);
    daemon_stop(daemon);
}

Test(targets, a_pidfile_from_before_its_process_is_not_believed)
{
    struct child *target = target_start();
    test_file_write("app.pid", target->pid_text);
    command_output(ARGS("touch", "-d", "1 hour ago", "app.pid"));
    struct daemon daemon = daemon_start(ARGS("--pidfile", "app.pid"));
    WAIT_UNTIL(strstr(daemon_log(daemon), "app.pid is older than process"));
    test_file_write("app.pid", "puma\n");
    WAIT_UNTIL(strstr(daemon_log(daemon), "app.pid does not start with a pid"));
    expect_lacks(daemon_stop(daemon), "sampling process");
}

Test(targets, a_pattern_takes_the_rubies_that_match_now_or_later)
{
    struct child *early = target_start();
    struct child *renamed = test_ruby_start("system", ARGS(FIXTURE("on_demand.rb")));
    /* The shell matches, but is no Ruby, and its Ruby does not match. */
    struct child *shell =
        child_start(ARGS("sh", "-c", "\"$0\" --disable-gems \"$1\"; true", test_ruby("system"),
                         FIXTURE("on_demand.rb"), own_mark()));
    child_wait_line(shell, "ready");
    struct daemon daemon = daemon_start(ARGS("--match", test_format("(rb|busy) %s$", own_mark())));
    WAIT_UNTIL(daemon_has_seen(daemon, early->pid));
    cr_expect_not(daemon_has_seen(daemon, renamed->pid));

    struct child *late = target_start();
    target_do(renamed, test_format("Process.setproctitle('busy %s')", own_mark()));
    WAIT_UNTIL(daemon_has_seen(daemon, late->pid) && daemon_has_seen(daemon, renamed->pid));
    expect_near(daemon_metric(daemon, "rbsample_processes_attached_total"), 3, 0);
    daemon_stop(daemon);
}

/* In a pid namespace of its own, --all reaches nothing but what the script starts. */
static struct daemon start_on_all(const char *script, const char *const *command)
{
    require_root();
    const char *const *unshare = ARGS("unshare", "--pid", "--fork", "--mount-proc", "--kill-child");
    if (command_run(args_join(unshare, ARGS("true"))).status != 0)
        test_skip("this machine allows no pid namespace");
    const char *whole =
        test_format("ruby='%s --disable-gems'; %s\nexec \"$@\"", test_ruby("system"), script);
    return daemon_await(
        child_start(args_join(args_join(unshare, ARGS("sh", "-c", whole, "sh")), command)));
}

static bool has_stack(struct daemon daemon, const char *frame)
{
    return strstr(daemon_get(daemon, "/profile?format=collapsed"), frame) != NULL;
}

Test(targets, all_finds_rubies_in_containers_and_after_an_exec)
{
    test_file_write("host.rb", "def on_the_host; sleep; end; on_the_host");
    test_file_write("inner.rb", "def in_a_container; sleep; end; in_a_container");
    test_file_write("later.rb", "def after_an_exec; sleep; end; after_an_exec");
    struct daemon daemon =
        start_on_all("$ruby host.rb & unshare --pid --fork --mount-proc $ruby inner.rb &"
                     "(until [ -e go ]; do sleep 0.05; done; exec $ruby later.rb) &",
                     daemon_command(ARGS("--all")));
    WAIT_UNTIL(has_stack(daemon, "on_the_host") && has_stack(daemon, "in_a_container"));
    test_file_write("go", "");
    WAIT_UNTIL(has_stack(daemon, "after_an_exec"));
    expect_near(daemon_metric(daemon, "rbsample_processes"), 3, 0);
    expect_lacks(daemon_log(daemon), "warning");
}

Test(targets, one_that_cannot_be_read_is_logged_once_and_the_rest_are_sampled)
{
    /* The ordinary user's Ruby lets the daemon in, as the fixtures do, where Yama is on. */
    test_file_write("open.rb", "syscall(157, 0x59616d61, -1) rescue nil\n"
                               "def within_reach; sleep; end; within_reach");
    struct daemon daemon = start_on_all(
        "$ruby -e sleep & setpriv --reuid=65534 --regid=65534 --clear-groups $ruby -W0 open.rb &",
        as_ordinary_user(ARGS(copy_within_reach(RBSAMPLE), "daemon", "--all", "--dir", "window",
                              "--listen", "0")));
    WAIT_UNTIL(strstr(daemon_log(daemon), "no permission to read process 2:"));
    WAIT_UNTIL(has_stack(daemon, "within_reach"));
    daemon_get(daemon, "/debug/pprof/profile?seconds=1");
    expect_near(daemon_metric(daemon, "rbsample_processes_refused_total"), 1, 0);
    expect_near(daemon_metric(daemon, "rbsample_processes"), 1, 0);
}

Test(targets, names_stay_right_when_old_ones_are_dropped)
{
    struct child *target = target_start();
    struct daemon daemon = daemon_start_on(target, ARGS("--rate", "1000", "--rotate", "100ms"));
    /* Each stack has nine new names, and the daemon drops them at 4,096. */
    const struct collapsed *stacks = NULL;
    for (int round = 0; !stacks || stacks->stacks.count < 1000; round++) {
        cr_assert_lt(round, 50);
        target_do(target, test_format("500.times { |n| invent(%d + n) }", round * 500));
        stacks = collapsed_with(collapsed_parse(daemon_get(daemon, "/profile?format=collapsed")),
                                "_9;Fixture.spin;");
    }
    vec_each (stack, &stacks->stacks) {
        long number = strtol(strstr(stack->frames, "made") + strlen("made"), NULL, 10);
        for (int link = 1; link <= 9; link++)
            cr_assert(strstr(stack->frames, test_format("made%ld_%d;", number, link)), "%s",
                      stack->frames);
    }
    daemon_stop(daemon);
}

Test(usage, says_what_is_wrong_and_makes_no_folder)
{
    const struct {
        const char *const *options;
        int status;
        const char *cause;
    } cases[] = {
        {NO_OPTIONS, 2, "exactly one of --pid"},
        {ARGS("--pidfile", "a", "--match", own_mark()), 2, "exactly one of --pid"},
        {ARGS("--match", "("), 2, "regular expression"},
        {ARGS("--pidfile", ""), 2, "--pidfile is empty"},
        {ARGS("--pidfile", "a", "--dir", ""), 2, "--dir"},
        {ARGS("--pidfile", "a", "--rotate", "0"), 2, "--rotate must be at least"},
        {ARGS("--pidfile", "a", "--keep", "soon"), 2, "--keep takes a time"},
        {ARGS("--pidfile", "a", "--max-disk", "500"), 2, "at least 64K"},
        {ARGS("--pidfile", "a", "--save-slower-than", "1h"), 2, "shorter than --keep"},
        {ARGS("--pidfile", "a", "--listen", "nowhere"), 2, "--listen takes"},
        {ARGS("--pid", "2147483647"), 1, "there is no process"},
        {ARGS("--pidfile", "a", "--dir", test_file_write("file", "")), 1, "not a directory"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        expect_refusal(command_run(daemon_command(cases[i].options)), cases[i].status,
                       cases[i].cause);
    cr_expect_not(test_file_exists("window"));
}
