/* The static binary with nothing around it, its notices, and the packages that carry both. */
#include "support/harness.h"

#include <unistd.h>

/* The words that run rbsample in a root that has only itself and /proc. */
static const char *const *in_empty_root(void)
{
    if (geteuid() != 0 || command_run(ARGS("unshare", "--mount", "true")).status != 0)
        test_skip("this test makes a root of its own, which takes CAP_SYS_ADMIN");
    command_output(ARGS("mkdir", "-p", "proc"));
    command_output(ARGS("cp", RBSAMPLE, "rbsample"));
    const char *script =
        "mount --rbind /proc proc && exec env -i \"$(command -v chroot)\" . \"$@\"";
    return args_join(ARGS("unshare", "--mount", "sh", "-c", script, "sh"), ARGS("/rbsample"));
}

#define RUBIES(X, ...)                         \
    X(__VA_ARGS__, debian_12, "debian-12")     \
    X(__VA_ARGS__, conda_4_0_6, "conda-4.0.6") \
    X(__VA_ARGS__, dwarf, "dwarf-debuglink")

TEST_ON(RUBIES, empty_root, records_and_reports)
{
    const char *const *rbsample = in_empty_root();
    const char *pid = test_ruby_start(ruby, ARGS(FIXTURE("spin.rb")))->pid_text;
    struct run run = spin_attached(args_join(rbsample, ARGS("record")), pid);
    expect_lacks(without_load_warnings(run.outcome.err), "warning");
    expect_spin_profile(run);

    expect_contains(command_output(args_join(rbsample, ARGS("report", run.recording))),
                    "Fixture.count_to");
    command_output(args_join(rbsample, ARGS("report", run.recording, "-o", "run.json")));
    firefox_read("run.json");
    /*
     * It takes the target's own libc, which is outside the root, to unwind this far. A thread that
     * is waiting for a CPU shows no native frames.
     */
    const char *const *look =
        args_join(rbsample, ARGS("snapshot", "--native", "all", "--pid", pid));
    const char *snapshot;
    WAIT_UNTIL(strstr(snapshot = command_output(look), "__libc_start_main"));
    expect_contains(snapshot, "Object#nap");
    expect_contains(command_output(args_join(rbsample, ARGS("doctor", "--pid", pid))),
                    "can be recorded");
}

/* libevent would resolve a name through glibc's shared modules, which are not there. */
Test(empty_root, serves)
{
    command_output(ARGS("cp", FIXTURE("version1.rbsample"), "."));
    struct child *viewer = child_start(
        args_join(in_empty_root(), ARGS("view", "version1.rbsample", "--listen", "localhost:0")));
    const char *url = child_wait_line(viewer, "Flame graph:");
    expect_contains(command_output(ARGS("curl", "-fsS", "--noproxy", "*", url + strspn(url, " "))),
                    "<!DOCTYPE html>");
}

static const char *fetch(const char *address, const char *path)
{
    const char *url = test_format("%.*s%s&token=secret", (int)strcspn(address, " "), address, path);
    return command_run(ARGS("curl", "-fsS", "--noproxy", "*", url)).out;
}

Test(empty_root, runs_the_daemon)
{
    const char *const *rbsample = in_empty_root();
    const char *pid = test_ruby_start("system", ARGS(FIXTURE("spin.rb")))->pid_text;
    test_file_write("token", "secret\n");
    struct child *daemon =
        child_start(args_join(rbsample, ARGS("daemon", "--pid", pid, "--dir", "window", "--listen",
                                             "127.0.0.1:0", "--token-file", "token")));
    const char *address;
    WAIT_UNTIL((address = strstr(test_file_read(daemon->err_path), "http://")));
    WAIT_UNTIL(strstr(fetch(address, "profile?format=collapsed"), ";Object#busy;"));
}

Test(notices, cover_every_library)
{
    const char *notices = test_file_read(BUILD_DIR "/packaging/NOTICES");
    for (const char *const *archive = ARGS(
             " libc.a", " libgcc.a", " libdw.a", " libelf.a", " libevent_core.a", " libiberty.a",
             " libjansson.a", " libprotobuf-c.a", " libunwind", " libxxhash.a", " libz.a");
         *archive; archive++)
        expect_contains(notices, *archive);
    expect_contains(notices, "Yann Collet");
    expect_contains(notices, "Niels Provos");
    expect_contains(notices, test_file_read("/usr/share/common-licenses/LGPL-2.1"));
    expect_contains(notices, test_file_read("/usr/share/common-licenses/LGPL-3"));
    expect_lacks(notices, "IS MISSING");
}

static void expect_working_copy(const char *prefix)
{
    const char *rbsample = test_path(test_format("%s/bin/rbsample", prefix));
    expect_lacks(command_output(ARGS("readelf", "--program-headers", rbsample)), "INTERP");
    cr_expect(test_file_exists(test_format("%s/share/doc/rbsample/NOTICES", prefix)));
    struct child *recorder =
        child_start(args_join(ARGS(rbsample, "record", "-o", "run.rbsample", "--"),
                              test_ruby_command("system", ARGS(FIXTURE("spin.rb"), "--cued"))));
    run_wait_for(recorder, NO_OPTIONS, ";Fixture.count_to;", 100);
    child_succeed(recorder);
    expect_contains(command_output(ARGS(rbsample, "report", "run.rbsample")), "Fixture.count_to");
    cr_assert_eq(unlink(test_path("run.rbsample")), 0);
}

Test(packages, install_and_work)
{
    char *made =
        test_format("%s", command_output(ARGS(SOURCE_DIR "/scripts/package", test_path("dist"))));
    command_output(ARGS("tar", "-xf", strsep(&made, "\n"), "--one-top-level=unpacked",
                        "--strip-components=1"));
    expect_contains(test_file_read("unpacked/lib/systemd/system/rbsample.service"),
                    "ExecStart=/usr/local/bin/rbsample ");
    expect_working_copy("unpacked");

    command_output(ARGS("mkdir", "-p", "root/var/lib/dpkg"));
    const char *const *dpkg = ARGS("dpkg", "--force-not-root", "--force-bad-path", "--log=dpkg.log",
                                   "--path-include=*", test_format("--root=%s", test_path("root")));
    command_output(args_join(dpkg, ARGS("--install", strsep(&made, "\n"))));
    cr_expect_str_empty(command_output(args_join(dpkg, ARGS("--verify", "rbsample"))));
    expect_contains(command_output(args_join(dpkg, ARGS("--status", "rbsample"))), "glibc (= ");
    cr_expect(test_file_exists("root/usr/share/man/man1/rbsample.1.gz"));
    cr_expect(test_file_exists("root/usr/share/zsh/vendor-completions/_rbsample"));
    expect_contains(test_file_read("root/usr/lib/systemd/system/rbsample.service"),
                    "ExecStart=/usr/bin/rbsample ");
    expect_working_copy("root/usr");
}

Test(static_build, says_that_it_cannot_fetch_debug_files)
{
    struct child *ruby = test_ruby_start("musl-3.1/shared-stripped", ARGS(FIXTURE("spin.rb")));
    setenv("DEBUGINFOD_URLS", "file:///nowhere", 1);
    setenv("DEBUGINFOD_CACHE_PATH", test_path("cache"), 1);
    struct outcome snapshot = command_run(ARGS(RBSAMPLE, "snapshot", "--pid", ruby->pid_text));
    cr_expect_eq(snapshot.status, 0);
    expect_contains(snapshot.err, "this build of rbsample is static");
    expect_contains(command_output(ARGS(RBSAMPLE, "doctor", "--pid", ruby->pid_text)),
                    "debuginfod-find");
}
