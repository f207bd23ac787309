/* `record -- COMMAND` is as if the command had been run by itself. */
#include "rbsample/base/file.h"
#include "support/observe.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define RECORD RBSAMPLE, "record", "-q", "-o", "run.rbsample", "--"

static struct child *wrap(const char *const *ruby_args)
{
    return child_start(args_join(ARGS(RECORD), test_ruby_command("system", ruby_args)));
}

Test(wrapper, passes_on_the_standard_streams)
{
    struct child *wrapper = wrap(ARGS("-e", "print $stdin.read.upcase; $stderr.puts 'aside'"));
    WAIT_UNTIL(recording_has_samples());
    child_send(wrapper, "some input");
    struct outcome outcome = child_succeed(wrapper);
    cr_expect_str_eq(outcome.out, "SOME INPUT\n");
    cr_expect_str_eq(without_load_warnings(outcome.err), "aside\n");
}

Test(wrapper, is_the_commands_parent_and_in_its_group)
{
    struct child *wrapper = wrap(ARGS("-e", "print Process.ppid, ' ', Process.getpgrp"));
    cr_expect_str_eq(child_succeed(wrapper).out, test_format("%d %d", wrapper->pid, wrapper->pid));
}

Test(wrapper, keeps_the_output_open_until_it_exits)
{
    cr_assert_eq(mkfifo(test_path("pipe"), 0600), 0);
    SCOPED_FD int reader = open(test_path("pipe"), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    const char *command = "exec >&-; touch closed; cat >/dev/null";
    struct child *wrapper =
        child_start(ARGS("sh", "-c", "exec \"$@\" >pipe", "sh", RECORD, "sh", "-c", command));
    WAIT_UNTIL(test_file_exists("closed"));
    char byte;
    cr_expect(read(reader, &byte, 1) < 0 && errno == EAGAIN, "the output has ended");
    child_succeed(wrapper);
    cr_expect_eq(read(reader, &byte, 1), 0);
}

Test(wrapper, adds_nothing_to_what_the_command_inherits)
{
    static const char *const probes[] = {"grep '^Sig[BI]' /proc/self/status", "ls /proc/self/fd",
                                         "cat /proc/self/limits", "printenv"};
    for (size_t i = 0; i < ARRAY_COUNT(probes); i++) {
        const char *line =
            test_format("exec 7</dev/null env --ignore-signal=HUP,CHLD --block-signal=USR1 "
                        "prlimit --nofile=512: \"$@\" %s",
                        probes[i]);
        cr_expect_str_eq(command_output(ARGS("sh", "-c", line, "sh", RECORD)),
                         command_output(ARGS("sh", "-c", line, "sh")));
    }
}

Test(wrapper, exits_as_the_command_did)
{
    static const struct {
        const char *ending;
        int status;
    } cases[] = {
        {"exit 0", 0},
        {"exit 7", 7},
        {"exit! 255", 255},
        {"raise 'no'", 1},
        {"Process.kill(:TERM, $$); sleep", 128 + SIGTERM},
        {"Process.kill(:KILL, $$); sleep", 128 + SIGKILL},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        const char *script = test_format("Fixture.spin(50); %s", cases[i].ending);
        struct outcome outcome =
            child_finish(wrap(ARGS("-r", FIXTURE("support.rb"), "-e", script)));
        cr_expect_eq(outcome.status, cases[i].status, "%s gave %d: %s", script, outcome.status,
                     outcome.err);
    }
}

/* Sends each signal to the wrapper alone, or to its group, and counts what the command gets. */
static void expect_one_delivery_each(bool to_group)
{
    const int fence = SIGRTMIN + 1;
    const int signals[] = {SIGHUP,  SIGINT,   SIGQUIT, SIGTERM, SIGUSR1,
                           SIGUSR2, SIGWINCH, SIGTSTP, SIGCONT, SIGRTMIN};
    const char *const *args = ARGS(FIXTURE("signals.rb"), test_format("%d", fence));
    for (size_t i = 0; i < ARRAY_COUNT(signals); i++)
        args = args_join(args, ARGS(test_format("%d", signals[i])));
    struct child *wrapper = wrap(args);
    child_wait_line(wrapper, "ready");

    long fences = 0;
    for (long round = 1; round <= 2; round++) {
        for (size_t i = 0; i < ARRAY_COUNT(signals); i++) {
            kill(to_group ? -wrapper->pid : wrapper->pid, signals[i]);
            /* Lower numbers are taken first, so any second copy arrives before this does. */
            kill(wrapper->pid, fence);
            fences++;
            WAIT_UNTIL(counter_read(wrapper, fence) == fences);
            WAIT_UNTIL(counter_read(wrapper, signals[i]) >= round);
            cr_expect_eq(counter_read(wrapper, signals[i]), round, "%s", strsignal(signals[i]));
        }
    }
    child_succeed(wrapper);
}

Test(wrapper, passes_on_a_signal_sent_to_it_alone)
{
    expect_one_delivery_each(false);
}

Test(wrapper, does_not_repeat_a_signal_sent_to_its_group)
{
    expect_one_delivery_each(true);
}

/* Its folder in /proc, or NULL. */
static const char *find_witness(pid_t parent)
{
    char *children = test_file_read(test_format("/proc/%d/task/%d/children", parent, parent));
    for (const char *pid; (pid = strsep(&children, " ")) && *pid;) {
        if (strcmp(test_file_read(test_format("/proc/%s/comm", pid)), "signal-witness\n") == 0)
            return test_format("/proc/%s", pid);
    }
    return NULL;
}

/* Under rbsample's name, a signal sent by name would reach both, and look like one to the group. */
Test(wrapper, has_a_witness_with_a_name_of_its_own)
{
    struct child *wrapper = wrap(ARGS(FIXTURE("signals.rb")));
    child_wait_line(wrapper, "ready");
    const char *witness;
    WAIT_UNTIL((witness = find_witness(wrapper->pid)));
    cr_expect_str_eq(test_file_read(test_format("%s/cmdline", witness)), "signal-witness");
    child_succeed(wrapper);
    cr_expect_not(test_file_exists(witness));
}

static bool has_pending_signal(pid_t pid)
{
    return !strstr(test_file_read(test_format("/proc/%d/status", pid)),
                   "ShdPnd:\t0000000000000000");
}

/* As with `fg` and then Ctrl-Z at once, while the witness is waiting for a CPU. */
Test(wrapper, does_not_undo_a_stop_with_the_sigcont_before_it)
{
    struct child *wrapper = wrap(ARGS("-e", "puts \"ready #$$\"; $stdout.flush; $stdin.read"));
    pid_t ruby = (pid_t)strtol(child_wait_line(wrapper, "ready"), NULL, 10);
    const char *folder;
    WAIT_UNTIL((folder = find_witness(wrapper->pid)));
    pid_t witness = (pid_t)strtol(folder + strlen("/proc/"), NULL, 10);
    cr_assert_eq(ptrace(PTRACE_SEIZE, witness, NULL, NULL), 0);
    cr_assert_eq(ptrace(PTRACE_INTERRUPT, witness, NULL, NULL), 0);
    cr_assert_eq(waitpid(witness, NULL, __WALL), witness);

    kill(-wrapper->pid, SIGCONT);
    WAIT_UNTIL(!has_pending_signal(wrapper->pid));
    kill(-wrapper->pid, SIGTSTP);
    cr_assert_eq(ptrace(PTRACE_DETACH, witness, NULL, NULL), 0);
    WAIT_UNTIL(process_state(wrapper->pid) == 'T');
    cr_expect_eq(process_state(ruby), 'T');
    kill(-wrapper->pid, SIGCONT);
    child_succeed(wrapper);
}

Test(wrapper, that_is_killed_or_faults_leaves_the_command_running)
{
    static const int signals[] = {SIGKILL, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    const char *const *ruby = test_ruby_command("system", ARGS(FIXTURE("signals.rb")));
    for (size_t i = 0; i < ARRAY_COUNT(signals); i++) {
        unlink(test_path("run.rbsample"));
        struct child *wrapper = child_start(args_join(ARGS("prlimit", "--core=0", RECORD), ruby));
        child_wait_line(wrapper, "ready");
        WAIT_UNTIL(recording_has_samples());
        kill(wrapper->pid, signals[i]);
        WAIT_UNTIL(!child_is_alive(wrapper));
        cr_assert(file_write_all(wrapper->input, "0\n", 2));
        WAIT_UNTIL(strstr(test_file_read(wrapper->out_path), "count 0"));
        fd_release(&wrapper->input);
    }
}

/* Without stops, since a thread that rbsample had stopped just then would stay so. */
Test(wrapper, that_is_stopped_leaves_the_command_running)
{
    struct child *wrapper =
        run_launch(ARGS("--nonblocking"), test_ruby_command("system", ARGS(FIXTURE("signals.rb"))));
    child_wait_line(wrapper, "ready");
    run_wait_for(wrapper, NO_OPTIONS, ";", 0);
    kill(wrapper->pid, SIGSTOP);
    WAIT_UNTIL(process_state(wrapper->pid) == 'T');
    cr_expect_eq(counter_read(wrapper, 0), 0);
    kill(wrapper->pid, SIGCONT);
    cr_expect(recording_is_complete(run_finish(wrapper)));
}
