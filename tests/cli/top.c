/* `rbsample top` on a real Ruby, in a tmux server of the test's own. */
#include "support/support.h"

#include <regex.h>

static const char *tmux(const char *const *args)
{
    return command_output(args_join(ARGS(test_tool("tmux"), "-u", "-S", "socket"), args));
}

static void press(const char *key)
{
    tmux(ARGS("send-keys", key));
}

static void enter(const char *line)
{
    tmux(ARGS("send-keys", line, "Enter"));
}

static const char *capture(void)
{
    return tmux(ARGS("capture-pane", "-p"));
}

static bool matches(const char *screen, const char *pattern)
{
    regex_t regex;
    cr_assert_eq(regcomp(&regex, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB), 0);
    bool found = regexec(&regex, screen, 0, NULL, 0) == 0;
    regfree(&regex);
    return found;
}

/* Gives the first screen that matches. */
static const char *wait_for(const char *pattern)
{
    for (nanoseconds start = clock_now();;) {
        const char *screen = capture();
        if (matches(screen, pattern))
            return screen;
        if (!test_keep_waiting(start))
            test_fail("the screen never matched %s:\n%s", pattern, screen);
    }
}

/* Leaves a shell at its prompt, with the terminal's settings saved in the file "before". */
static void open_terminal(void)
{
    child_start(ARGS(test_tool("tmux"), "-D", "-u", "-S", "socket", "-f", "/dev/null"));
    WAIT_UNTIL(command_run(ARGS(test_tool("tmux"), "-N", "-S", "socket", "new-session", "-d", "-x",
                                "100", "-y", "24", "env", "PS1=prompt>", "sh"))
                   .status == 0);
    enter("stty -g >before; echo saved $?");
    wait_for("saved 0");
}

static struct child *start_target(void)
{
    return test_ruby_start("system", ARGS((SOURCE_DIR "/tests/cli/top.rb")));
}

static void start_top(const struct child *target)
{
    enter(test_format("clear; '%s' top --window 1s --pid %d", RBSAMPLE, target->pid));
    /* The main thread queues for the GVL on its way to reading. */
    wait_for(" main +io ");
    wait_for(" worker +running ");
}

static void expect_terminal_restored(const char *status)
{
    wait_for("^prompt>");
    enter("s=$?; stty -g | cmp - before; echo status $s, settings $?");
    wait_for(test_format("status %s, settings 0", status));
    cr_expect_str_eq(tmux(ARGS("display", "-p", "#{alternate_on} #{cursor_flag} #{wrap_flag}")),
                     "0 1 1\n");
}

Test(top, shows_threads_and_answers_its_keys)
{
    struct child *target = start_target();
    open_terminal();
    start_top(target);
    wait_for(">SELF +TOTAL.*\n.* Fixture\\.count_to");
    wait_for(" napper +sleep +Kernel#sleep  top\\.rb:[0-9]+$");
    wait_for("\\\\x1B]2;taken");
    expect_lacks(tmux(ARGS("display", "-p", "#{pane_title}")), "taken");

    /* Its callers have less time of their own, and more in total. */
    press("s");
    wait_for("SELF +>TOTAL.*\n +[0-4]?[0-9]\\.[0-9]% +100\\.0% ");
    press("m");
    wait_for("gvl-wait time by method");
    tmux(ARGS("send-keys", "m", "m", "m", "b", "b"));
    wait_for("wall time by file\n.*top\\.rb");
    press("q");
    expect_terminal_restored("0");
    child_succeed(target);
}

Test(top, pauses_resizes_and_ends_with_its_target)
{
    struct child *target = start_target();
    open_terminal();
    start_top(target);
    wait_for("Object#first_job");
    press("p");
    const char *paused = wait_for("PAUSED(.*\n)*q quit  p resume");
    child_send(target, "next");
    /* A second `top` shows when the first would have moved on. */
    tmux(ARGS("new-window",
              test_format("'%s' top --window 1s --nonblocking --pid %d", RBSAMPLE, target->pid)));
    wait_for("Last (0\\.9|[1-9]).*\n(.*\n)*.*Object#second_job");
    tmux(ARGS("kill-window"));
    cr_expect_str_eq(capture(), paused);

    tmux(ARGS("resize-window", "-x", "50", "-y", "10"));
    wait_for("^rbsample top(.*\n){4} +4 more:  1 running(.*\n){5}q quit");
    tmux(ARGS("resize-window", "-x", "100", "-y", "30"));
    wait_for("^rbsample top(.*\n){29}q quit");
    press("p");
    expect_lacks(wait_for("Object#second_job"), "PAUSED");

    child_succeed(target);
    wait_for("Process [0-9]+ has ended");
    expect_terminal_restored("0");
}

Test(top, gives_the_terminal_back_when_suspended_or_interrupted)
{
    struct child *target = start_target();
    open_terminal();
    start_top(target);
    press("C-z");
    expect_terminal_restored("1[0-9][0-9]");
    enter("clear; fg");
    wait_for(" worker +running ");
    press("C-c");
    expect_terminal_restored("0");

    start_top(target);
    press("C-z");
    wait_for("Stopped");
    /* The target is not left paused by a suspended `top`. */
    child_succeed(target);
    enter("clear; fg");
    wait_for("Process [0-9]+ has ended");
}

Test(top, says_what_is_wrong)
{
    struct child *target = start_target();
    struct outcome piped = command_run(ARGS(RBSAMPLE, "top", "--pid", target->pid_text));
    cr_expect_eq(piped.status, 1);
    expect_contains(piped.err, "needs a terminal");
    cr_expect_str_empty(piped.out);
    cr_expect_eq(command_run(ARGS(RBSAMPLE, "top")).status, 2);
    expect_contains(command_run(ARGS(RBSAMPLE, "top", "--measure=retained")).err, "or gc, not");
    cr_expect_eq(command_run(ARGS(RBSAMPLE, "top", "-p", target->pid_text, "--window=0")).status,
                 2);
    child_succeed(target);
}
