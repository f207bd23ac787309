/* The wrapper under an interactive shell, in a pseudo-terminal. */
#include "rbsample/base/file.h"
#include "support/observe.h"

#include <signal.h>
#include <unistd.h>

#define CTRL_C "\003"
#define CTRL_Z "\032"
#define WHERE_IS_THE_CURSOR "\033[6n"
#define SCROLL_ABOVE_THE_LAST_ROW "\033[1;23r"
#define SCROLL_EVERY_ROW "\033[r"
#define CLEAR_THE_LAST_ROW "\033[24;1H\033[2K"

struct terminal {
    struct child *script;
    size_t seen;     /* of the output, by `await` */
    size_t answered; /* likewise, by `answer_queries` */
};

static void type(const struct terminal *terminal, const char *keys)
{
    cr_assert(file_write_all(terminal->script->input, keys, strlen(keys)));
}

/* irb's line editor waits for the terminal to say. */
static void answer_queries(struct terminal *terminal, const char *output)
{
    for (const char *query; (query = strstr(output + terminal->answered, WHERE_IS_THE_CURSOR));) {
        terminal->answered = (size_t)(query - output) + 1;
        type(terminal, "\033[1;1R");
    }
}

/* Waits for text after the last that was awaited. Gives what follows it. */
static const char *await(struct terminal *terminal, const char *text)
{
    for (nanoseconds start = clock_now();;) {
        const char *output = test_file_read(terminal->script->out_path);
        answer_queries(terminal, output);
        const char *found = strstr(output + terminal->seen, text);
        if (found) {
            terminal->seen = (size_t)(found - output) + strlen(text);
            return output + terminal->seen;
        }
        if (!test_keep_waiting(start))
            test_fail("the terminal never showed \"%s\": %.3000s", text, output + terminal->seen);
    }
}

static struct terminal record_in_terminal(const char *command)
{
    const char *shell = "stty rows 24 cols 200; PS1='shell> ' exec bash --norc --noediting -i";
    struct terminal terminal = {
        .script = child_start(ARGS("env", "TERM=xterm", "SHELL=/bin/sh",
                                   test_format("HOME=%s", test_folder()), test_tool("script"),
                                   "-qfec", shell, "/dev/null")),
    };
    await(&terminal, "shell> ");
    type(&terminal, test_format("'%s' record -o run.json -- %s\n", RBSAMPLE, command));
    return terminal;
}

static const char *ruby_line(const char *fixture, const char *args)
{
    return test_format("%s --disable-gems -I '%s' '%s' %s", test_ruby("system"), BUILT_FIXTURE(""),
                       fixture, args);
}

static void expect_end(struct terminal *terminal, int status)
{
    await(terminal, "shell> ");
    type(terminal, "echo \"status $?.\"; exit 0\n");
    await(terminal, test_format("status %d.", status));
    child_succeed(terminal->script);
    firefox_read("run.json");
    cr_expect(recording_is_complete((struct run){.recording = "run.rbsample"}));
}

static void suspend(struct terminal *terminal)
{
    type(terminal, CTRL_Z);
    await(terminal, "Stopped");
    await(terminal, "shell> ");
}

Test(terminal, ctrl_c_ends_the_command_and_leaves_a_profile)
{
    struct terminal terminal = record_in_terminal(ruby_line(FIXTURE("spin.rb"), ""));
    await(&terminal, "ready");
    WAIT_UNTIL(recording_has_samples());
    type(&terminal, CTRL_C);
    await(&terminal, "Interrupt");
    expect_end(&terminal, 128 + SIGINT);
}

Test(terminal, ctrl_c_arrives_once_and_ctrl_z_suspends_the_job)
{
    struct terminal terminal = record_in_terminal(ruby_line(FIXTURE("signals.rb"), "2"));
    pid_t ruby = (pid_t)strtol(await(&terminal, "ready "), NULL, 10);
    WAIT_UNTIL(recording_has_samples());
    for (int round = 1; round <= 3; round++) {
        type(&terminal, CTRL_C);
        await(&terminal, "^C");
        suspend(&terminal);
        WAIT_UNTIL(process_state(ruby) == 'T');
        type(&terminal, "fg\n");
        WAIT_UNTIL(process_state(ruby) != 'T');
        type(&terminal, "2\n");
        cr_expect_eq(strtol(await(&terminal, "count "), NULL, 10), round);
    }
    type(&terminal, "\004");
    expect_end(&terminal, 0);
}

Test(terminal, bg_continues_the_command_and_the_recording)
{
    struct terminal terminal = record_in_terminal(ruby_line(FIXTURE("spin.rb"), ""));
    pid_t ruby = (pid_t)strtol(await(&terminal, "ready {\"pid\":"), NULL, 10);
    WAIT_UNTIL(recording_has_samples());
    suspend(&terminal);
    WAIT_UNTIL(process_state(ruby) == 'T');
    cr_expect_eq(process_state(getpgid(ruby)), 'T', "rbsample, which leads the job, runs on");
    struct run run = {.recording = "run.rbsample"};
    double before = run_stacks(run, ARGS("--measure", "cpu"))->total;
    type(&terminal, "bg\n");
    await(&terminal, "shell> ");
    WAIT_UNTIL(run_stacks(run, ARGS("--measure", "cpu"))->total > before + 600);
    type(&terminal, "kill -TERM %1; wait %1\n");
    expect_end(&terminal, 128 + SIGTERM);
}

Test(terminal, progress_takes_the_last_row_and_gives_way_to_a_line_editor)
{
    const char *editor = test_file_write(
        "editor.rb", "gets; system 'stty -icanon'; gets; puts 'edited'; system 'stty icanon'\n");
    struct terminal terminal = record_in_terminal(ruby_line(editor, ""));
    await(&terminal, SCROLL_ABOVE_THE_LAST_ROW);
    await(&terminal, CLEAR_THE_LAST_ROW "Recording");
    type(&terminal, "\n");
    await(&terminal, SCROLL_EVERY_ROW CLEAR_THE_LAST_ROW);

    /* Two more blocks are written, in which time the line would have been drawn again. */
    size_t hidden_from = terminal.seen;
    struct run run = {.recording = "run.rbsample"};
    WAIT_UNTIL(recording_has_samples());
    double before = run_stacks(run, NO_OPTIONS)->total;
    WAIT_UNTIL(run_stacks(run, NO_OPTIONS)->total > before + 600);
    expect_lacks(test_file_read(terminal.script->out_path) + hidden_from, "Recording");
    type(&terminal, "\n");
    await(&terminal, "edited");
    expect_end(&terminal, 0);
}

Test(terminal, irb_is_usable)
{
    struct terminal terminal =
        record_in_terminal("/usr/bin/irb -f --nocolorize --noautocomplete --prompt simple");
    await(&terminal, ">> ");
    type(&terminal, "puts \"tty #{$stdin.tty?} #{6 * 7}\"\r");
    await(&terminal, "tty true 42");
    await(&terminal, ">> ");
    type(&terminal, "puts 'busy'.upcase; loop {}\r");
    await(&terminal, "BUSY");
    suspend(&terminal);
    type(&terminal, "fg\n");
    await(&terminal, "Recording");
    type(&terminal, CTRL_C);
    await(&terminal, "IRB::Abort");
    await(&terminal, ">> ");
    type(&terminal, "Kernel.exit 3\r");
    expect_end(&terminal, 3);
}
