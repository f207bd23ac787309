/* Choosing kernel capture, and what only it promises. Its accuracy is tested along with ptrace's.
 */
#include "support/observe.h"

#include <glob.h>
#include <linux/bpf.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct run spin_with(const char *const *record)
{
    struct child *target = test_ruby_start("system", ARGS(FIXTURE("spin.rb")));
    return spin_attached(record, target->pid_text);
}

Test(kernel, is_the_default_and_needs_nothing_under_sys)
{
    require_root();
    use_capture("auto");
    struct run run =
        spin_with(ARGS("unshare", "--mount", "sh", "-c", "mount -t tmpfs none /sys && exec \"$@\"",
                       "sh", RBSAMPLE, "record"));
    expect_spin_profile(run);
    cr_expect_str_eq(json_text_at(run_recording_facts(run), "capture"), "kernel");
    cr_expect_eq(json_number_at(run_recording_facts(run), "stops"), 0);
    cr_expect(json_is_null(json_at(run_recording_facts(run), "gvl_handoffs")));
    expect_contains(run.outcome.err, "copied in the kernel");
}

Test(kernel, gives_way_to_ptrace_for_an_ordinary_user_with_no_warning)
{
    const char *program = copy_within_reach(RBSAMPLE);
    const char *const *command =
        ARGS("-o", "run.rbsample", "--", test_ruby("system"), "--disable-gems", "-r./support", "-e",
             "Fixture.await_sampling; Fixture.spin(50)");
    struct run run = {
        "run.rbsample",
        child_succeed(child_start(as_ordinary_user(args_join(ARGS(program, "record"), command))))};
    cr_expect_str_eq(json_text_at(run_recording_facts(run), "capture"), "ptrace");
    expect_lacks(without_load_warnings(run.outcome.err), "warning");
    expect_contains(run.outcome.err, "CAP_BPF");

    for (const char *const *option = ARGS("--capture=kernel", "--exact"); *option; option++) {
        struct outcome refused =
            command_run(as_ordinary_user(ARGS(program, "record", *option, "--", "echo", "ran")));
        expect_refusal(refused, 1, "Run as root, or with CAP_BPF and CAP_PERFMON");
    }
}

Test(kernel, is_named_by_doctor_or_else_what_would_allow_it)
{
    require_root();
    struct child *target = test_ruby_start("system", ARGS(FIXTURE("spin.rb")));
    const char *const *doctor = ARGS(RBSAMPLE, "doctor", "--pid", target->pid_text);
    expect_contains(command_output(doctor), "Capture     kernel");
    const char *said = command_output(args_join(
        ARGS("setpriv", "--bounding-set=-bpf,-perfmon,-sys_admin", "--inh-caps=-all"), doctor));
    expect_contains(said, "Capture     ptrace");
    expect_contains(said, "CAP_BPF and CAP_PERFMON");
}

Test(kernel, samples_a_process_that_has_a_tracer)
{
    use_capture("kernel");
    struct run run = spin_launched(
        NO_OPTIONS,
        args_join(ARGS(test_tool("strace"), "-f", "-qq", "-e", "trace=none", "-o", "/dev/null"),
                  test_ruby_command("system", ARGS(FIXTURE("spin.rb"), "--cued"))));
    expect_spin_profile(run);
    expect_lacks(run.outcome.err, "is being traced");
}

/* The values of one field in the descriptions of a process's descriptors. */
static size_t list_ids(pid_t pid, const char *field, uint32_t ids[], size_t most)
{
    glob_t found;
    size_t count = 0;
    cr_assert_eq(glob(test_format("/proc/%d/fdinfo/*", pid), 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc && count < most; i++) {
        const char *line = strstr(command_run(ARGS("cat", found.gl_pathv[i])).out, field);
        if (line)
            ids[count++] = (uint32_t)strtoul(line + strlen(field), NULL, 10);
    }
    globfree(&found);
    return count;
}

static bool is_in_kernel(enum bpf_cmd command, uint32_t id)
{
    union bpf_attr wanted = {.start_id = id};
    SCOPED_FD int fd = (int)syscall(SYS_bpf, command, &wanted, sizeof wanted.start_id);
    return fd >= 0;
}

Test(kernel, leaves_nothing_behind_when_it_is_killed)
{
    use_capture("kernel");
    struct child *target = counter_start();
    struct child *recorder = run_start(target->pid_text, ARGS("--exact", "--rate=10000"));
    uint32_t programs[8];
    uint32_t maps[8];
    size_t program_count = list_ids(recorder->pid, "prog_id:", programs, ARRAY_COUNT(programs));
    size_t map_count = list_ids(recorder->pid, "map_id:", maps, ARRAY_COUNT(maps));
    cr_assert(program_count > 0 && is_in_kernel(BPF_PROG_GET_FD_BY_ID, programs[0]));
    cr_assert(map_count > 0 && is_in_kernel(BPF_MAP_GET_FD_BY_ID, maps[0]));
    cr_expect_not(process_is_traced(target->pid));

    long sent = counter_signal(target->pid);
    kill(recorder->pid, SIGKILL);
    child_finish(recorder);
    for (size_t i = 0; i < program_count; i++)
        WAIT_UNTIL(!is_in_kernel(BPF_PROG_GET_FD_BY_ID, programs[i]));
    for (size_t i = 0; i < map_count; i++)
        WAIT_UNTIL(!is_in_kernel(BPF_MAP_GET_FD_BY_ID, maps[i]));
    counter_expect(target, sent + counter_signal(target->pid));
}

static nanoseconds cpu_of(pid_t pid)
{
    clockid_t clock;
    cr_assert_eq(clock_getcpuclockid(pid, &clock), 0);
    return clock_read(clock);
}

/* The ring holds some hundreds of these samples, unless the rate has been lowered meanwhile. */
static bool overflows_while_stopped(struct child *recorder, pid_t target)
{
    kill(recorder->pid, SIGSTOP);
    nanoseconds before = cpu_of(target);
    WAIT_UNTIL(cpu_of(target) > before + SECOND);
    kill(recorder->pid, SIGCONT);
    struct run run = {.recording = "run.rbsample"};
    double known = json_number_at(run_recording_facts(run), "duration_ms");
    WAIT_UNTIL(json_number_at(run_recording_facts(run), "duration_ms") > known + 1000);
    return json_number_at(run_recording_facts(run), "ring_overflows") > 0;
}

Test(kernel, counts_the_samples_that_found_the_ring_full)
{
    use_capture("kernel");
    const char *script = "def down(n) = n.zero? ? (Fixture.say(:ready); Fixture.spin(1e9)) : "
                         "1.times { down(n - 1) }\n"
                         "down(20)";
    struct child *target =
        test_ruby_start("system", ARGS("-r", FIXTURE("support.rb"), "-e", script));
    struct child *recorder = run_start(target->pid_text, NO_OPTIONS);
    WAIT_UNTIL(overflows_while_stopped(recorder, target->pid));
    expect_contains(run_stop(recorder).outcome.err, "found the kernel's ring full");
}

/* Most of these waits are over before rbsample could wake to look at them. */
MEASURED_TEST(kernel, gives_short_waits_their_share_at_a_low_rate)
{
    use_capture("kernel");
    const char *script =
        "Fixture.lead_in; def nap = sleep(0.0002); slept = 0\n"
        "Fixture.repeat_for(1500) { Fixture.spin(0.3); slept += Fixture.timed { nap } }\n"
        "Fixture.say(:truth, slept: slept)";
    struct run run =
        run_ruby("system", ARGS("--rate=200"), ARGS("-r", FIXTURE("support.rb"), "-e", script));
    expect_near(
        collapsed_percent(collapsed_with(run_stacks(run, NO_OPTIONS), ";Fixture.repeat_for;"),
                          ";Object#nap;"),
        100 * json_number_at(run_truth(run), "slept") / 1500, 15);
}

/* GC has often freed a method as young as this before a late reader has named it. */
MEASURED_TEST(kernel, gives_young_code_its_share_under_frequent_gc)
{
    use_capture("kernel");
    struct run run = run_ruby("system", NO_OPTIONS, ARGS(FIXTURE("young_code.rb")));
    const struct collapsed *stacks =
        collapsed_with(run_stacks(run, NO_OPTIONS), ";Object#(young|old);");
    expect_near(collapsed_percent(stacks, ";Object#young;"),
                json_number_at(run_truth(run), "young"), 5);
}

/* The threads switch far too often for each switch to be copied, so ticks take over. */
MEASURED_TEST(kernel, goes_on_without_stops_through_a_storm_of_switches)
{
    use_capture("kernel");
    struct child *target = test_ruby_start("system", ARGS(FIXTURE("ping_pong.rb"), "1000000000"));
    struct child *recorder = run_start(target->pid_text, NO_OPTIONS);
    child_send(target, "go");
    run_wait_for(recorder, ARGS("--thread", "main"), ";Integer#times;", 1000);
    struct run run = run_stop(recorder);
    json_t *recording = run_recording_facts(run);
    cr_expect_eq(json_number_at(recording, "stops"), 0);
    expect_under(json_number_at(recording, "samples"),
                 4 * json_number_at(recording, "duration_ms"));
    expect_over(table_self(run_table(run, "wall", "thread", NO_OPTIONS), "*partner*"),
                0.9 * json_number_at(recording, "duration_ms"));
}
