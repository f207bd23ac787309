/* Rubies in awkward places, rbsample as different users, and what `doctor` makes of them. */
#include "support/harness.h"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

static struct child *start_ready(const char *const *args)
{
    struct child *child = child_start(args);
    child_wait_line(child, "ready");
    return child;
}

static void expect_attachable(const char *pid)
{
    expect_spin_profile(spin_attached(ARGS(RBSAMPLE, "record"), pid));
}

static const char *only_child_of(const struct child *parent)
{
    char *children =
        test_file_read(test_format("/proc/%d/task/%d/children", parent->pid, parent->pid));
    return strsep(&children, " ");
}

/* The other tests here ask only that these stacks are present. */
MEASURED_TEST(hosts, the_stacks_of_a_plain_ruby_have_its_time)
{
    struct child *target = test_ruby_start("system", ARGS(FIXTURE("spin.rb")));
    struct run run = spin_attached(ARGS(RBSAMPLE, "record"), target->pid_text);
    expect_percent_over(run_stacks(run, ARGS("--measure", "cpu")), SPIN_STACK, 80);
    expect_percent_over(run_stacks(run, ARGS("--thread", "napper")), NAP_STACK, 90);
}

/* Outside, the path of the target's libruby leads to another version's. */
Test(hosts, other_pid_and_mount_namespaces)
{
    command_output(ARGS("install", "-D", libruby_of("stripped-3.3.6"), "opt/lib/libruby.so.3.4.8"));
    const char *script = "mount --bind \"$0\" opt && exec opt/bin/ruby --disable-gems \"$1\"";
    const char *const *unshare = ARGS("unshare", geteuid() == 0 ? "--fork" : "--map-root-user",
                                      "--fork", "--pid", "--mount", "--mount-proc", "--kill-child");
    struct outcome probe = command_run(args_join(unshare, ARGS("true")));
    if (probe.status != 0)
        test_skip(test_format("namespaces are not allowed here: %s", probe.err));

    struct child *outer = child_start(
        args_join(unshare, ARGS("sh", "-c", script, test_cached("rubies/stripped-3.4.8"),
                                FIXTURE("spin.rb"))));
    cr_assert_eq(json_number_at(json_parse(child_wait_line(outer, "ready")), "pid"), 1);
    const char *pid = only_child_of(outer);
    expect_attachable(pid);

    json_t *process = snapshot_take(pid, NO_OPTIONS);
    cr_expect_str_eq(json_text_at(process, "ruby"), "3.4.8");
    json_each (thread, json_at(process, "threads"))
        cr_expect(test_file_exists(
            test_format("/proc/%s/task/%.0f", pid, json_number_at(thread, "tid"))));
}

/* Runs the system's Ruby on a copy of its library, then `upgrade`, then attaches. */
static void expect_survives_upgrade(const char *const *user, const char *const *upgrade)
{
    command_output(ARGS("install", libruby_of("system"), "libruby.so.3"));
    const char *const *ruby =
        ARGS("env", test_format("LD_PRELOAD=%s", test_path("libruby.so.3")), test_ruby("system"),
             "--disable-gems", copy_within_reach(FIXTURE("spin.rb")));
    struct child *target = start_ready(args_join(user, ruby));
    command_output(upgrade);
    expect_contains(test_file_read(test_format("/proc/%d/maps", target->pid)),
                    "libruby.so.3 (deleted)");
    const char *const *record = args_join(user, ARGS(copy_within_reach(RBSAMPLE), "record"));
    expect_spin_profile(spin_attached(record, target->pid_text));
}

#define DELETE ARGS("rm", "libruby.so.3")
#define REPLACE ARGS("install", libruby_of("stripped-2.7.2"), "libruby.so.3")

Test(hosts, deleted_libruby)
{
    expect_survives_upgrade(NO_OPTIONS, DELETE);
}

Test(hosts, replaced_libruby)
{
    expect_survives_upgrade(NO_OPTIONS, REPLACE);
}

/* Without privileges the old file cannot be opened, and only memory is left. */
Test(hosts, deleted_libruby_as_an_ordinary_user)
{
    expect_survives_upgrade(as_ordinary_user(NO_OPTIONS), DELETE);
}

Test(hosts, replaced_libruby_as_an_ordinary_user)
{
    expect_survives_upgrade(as_ordinary_user(NO_OPTIONS), REPLACE);
}

Test(hosts, embedded_under_other_names)
{
    command_output(ARGS("cp", libruby_of("system"), "libengine.so"));
    const char *const *host =
        ARGS(BUILT_FIXTURE("host"), "./libengine.so", "--disable-gems", FIXTURE("spin.rb"));
    expect_spin_profile(spin_launched(NO_OPTIONS, args_join(host, ARGS("--cued"))));
    expect_attachable(start_ready(host)->pid_text);
}

Test(hosts, started_through_the_loader)
{
    for (const char *const *ruby = ARGS("system", "dwarf-static"); *ruby; ruby++) {
        const char *const *command = test_ruby_command(*ruby, ARGS(FIXTURE("spin.rb"), "--cued"));
        expect_spin_profile(spin_launched(NO_OPTIONS, args_join(ARGS(SYSTEM_LOADER), command)));
    }
}

static const char *const *record_within_reach(void)
{
    return args_join(ARGS(copy_within_reach(RBSAMPLE), "record", "-o", "app.json"), NO_OPTIONS);
}

static struct run launch_spin_within_reach(const char *const *record)
{
    const char *const *spin = ARGS("--", test_ruby("system"), "--disable-gems",
                                   copy_within_reach(FIXTURE("spin.rb")), "--cued");
    struct child *recorder = child_start(args_join(record, spin));
    spin_wait_for(recorder, "app.rbsample", 30);
    return (struct run){"app.json", child_succeed(recorder)};
}

Test(users, ordinary_user_launches)
{
    expect_spin_profile(launch_spin_within_reach(as_ordinary_user(record_within_reach())));
}

/* sudo runs its command as root, and names the caller in these variables. */
#define SUDO "env", "SUDO_UID=65534", "SUDO_GID=65534", "SUDO_USER=nobody"

static void expect_under_sudo(const char *const *options, uid_t owner)
{
    require_root();
    cr_assert_eq(chmod(test_folder(), 0777), 0);
    const char *const *record = args_join(args_join(ARGS(SUDO), record_within_reach()), options);
    struct run run = launch_spin_within_reach(record);
    expect_contains(run.outcome.out, test_format("\"uid\":%u,", owner));
    for (const char *const *name = ARGS("app.json", "app.rbsample"); *name; name++) {
        struct stat status;
        cr_assert_eq(stat(test_path(*name), &status), 0);
        cr_expect_eq(status.st_uid, owner, "%s belongs to %u", *name, status.st_uid);
    }
    expect_spin_profile(run);
}

Test(users, sudo_runs_the_command_as_the_caller)
{
    expect_under_sudo(NO_OPTIONS, 65534);
}

Test(users, sudo_gives_the_command_the_callers_home_and_name)
{
    require_root();
    const char *seen =
        command_output(ARGS(SUDO, "HOME=/root", "USER=root", "LOGNAME=root", RBSAMPLE, "record",
                            "-o", "run.rbsample", "--", "printenv", "HOME", "USER", "LOGNAME"));
    const struct passwd *caller = getpwuid(65534);
    cr_assert_not_null(caller);
    cr_expect_str_eq(seen, test_format("%s\nnobody\nnobody\n", caller->pw_dir));
}

Test(users, sudo_as_root_stays_root)
{
    expect_under_sudo(ARGS("--as-root"), 0);
}

static struct child *start_traced(void)
{
    const char *const *strace =
        ARGS(test_tool("strace"), "-f", "-qq", "-e", "trace=none", "-o", "/dev/null");
    return start_ready(args_join(strace, test_ruby_command("system", ARGS(FIXTURE("spin.rb")))));
}

Test(hosts, under_another_tracer_falls_back_and_says_so)
{
    use_capture("ptrace");
    struct child *recorder = run_start(only_child_of(start_traced()), NO_OPTIONS);
    WAIT_UNTIL(strstr(test_file_read(recorder->err_path), "is being traced by process"));
    spin_wait_for(recorder, "run.rbsample", 30);
    expect_spin_profile(run_stop(recorder));
}

static const char *doctor_says(const char *const *launcher, const char *pid, int status)
{
    struct outcome outcome = command_run(args_join(launcher, ARGS("doctor", "--pid", pid)));
    const char *said = test_format("%s%s", outcome.out, outcome.err);
    cr_expect_eq(outcome.status, status, "status %d: %s", outcome.status, said);
    return said;
}

Test(doctor, names_the_build_and_the_source_of_the_layout)
{
    static const char *const cases[][3] = {{"stripped-3.4.8", "3.4.8", "built-in"},
                                           {"dwarf-shared", "3.1.2", "DWARF"}};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct child *target = test_ruby_start(cases[i][0], ARGS(FIXTURE("states.rb")));
        const char *said = doctor_says(ARGS(RBSAMPLE), target->pid_text, 0);
        expect_contains(said, cases[i][1]);
        expect_contains(said, cases[i][2]);
    }
}

Test(doctor, says_whether_allocations_can_be_sampled)
{
    const char *pid = test_ruby_start("system", ARGS(FIXTURE("spin.rb")))->pid_text;
    struct outcome tried = command_run(
        ARGS(RBSAMPLE, "record", "--allocations", "-d", "50ms", "-o", "a.rbsample", "--pid", pid));
    expect_contains(doctor_says(ARGS(RBSAMPLE), pid, 0),
                    tried.status == 0 ? "--retained can be used" : "--retained will not work");
    const char *said =
        doctor_says(test_ruby_command("system", ARGS(FIXTURE("no_perf.rb"), RBSAMPLE)), pid, 0);
    expect_contains(said, "--retained will not work");
    expect_contains(said, "CAP_PERFMON");
}

Test(doctor, says_what_stripping_takes_away)
{
    struct child *target = test_ruby_start("debian-12", ARGS(FIXTURE("states.rb")));
    expect_contains(doctor_says(ARGS(RBSAMPLE), target->pid_text, 0), "symbols");
}

Test(doctor, explains_a_missing_permission)
{
    require_root();
    struct child *target = test_ruby_start("system", ARGS(FIXTURE("states.rb")));
    const char *const *launcher = as_ordinary_user(ARGS(copy_within_reach(RBSAMPLE)));
    expect_contains(doctor_says(launcher, target->pid_text, 1), "sudo");
}

/* As root is in a container. */
Test(doctor, explains_a_missing_capability)
{
    require_root();
    struct child *target = test_ruby_start("system", ARGS(FIXTURE("states.rb")));
    const char *const *launcher = ARGS("setpriv", "--bounding-set=-sys_ptrace", RBSAMPLE);
    expect_contains(doctor_says(launcher, target->pid_text, 1), "SYS_PTRACE");
}

Test(doctor, names_another_tracer)
{
    struct child *tracer = start_traced();
    expect_contains(doctor_says(ARGS(RBSAMPLE), only_child_of(tracer), 0), tracer->pid_text);
}

Test(doctor, gives_the_remedy_for_a_missing_layout)
{
    struct child *target = test_ruby_start("stripped-3.4.8", ARGS(FIXTURE("states.rb")));
    const char *const *launcher = ARGS("env", "RBSAMPLE_NO_BUILTIN_LAYOUTS=1", RBSAMPLE);
    expect_contains(doctor_says(launcher, target->pid_text, 1), "--layout");
}
