/* Debug files from a debuginfod, which each test starts in a network that has only loopback. */
#include "support/harness.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define SERVER "http://127.0.0.1:8002"

/* debuginfod cannot be told to listen on one address only. */
static void isolate(void)
{
    if (unshare(CLONE_NEWNET) != 0)
        test_skip("this test makes a network of its own, which takes CAP_SYS_ADMIN");
    command_output(ARGS(test_tool("ip"), "link", "set", "lo", "up"));
    setenv("no_proxy", "*", 1);
    setenv("DEBUGINFOD_URLS", SERVER, 1);
    setenv("DEBUGINFOD_CACHE_PATH", test_path("cache"), 1);
    setenv("DEBUGINFOD_MAXTIME", "80", 1);
}

static bool has_file(const char *file)
{
    const char *notes = command_output(ARGS("readelf", "-n", file));
    const char *id = strstr(notes, "Build ID: ") + strlen("Build ID: ");
    const char *url = test_format(SERVER "/buildid/%.*s/debuginfo", (int)strcspn(id, "\n"), id);
    return command_run(ARGS("curl", "-sfo", "/dev/null", url)).status == 0;
}

/* Serves the files in a folder, and waits until it has found those named. */
static struct child *server_start(const char *folder, const char *const *files)
{
    isolate();
    struct child *server =
        child_start(ARGS("env", "-u", "DEBUGINFOD_URLS", test_tool("debuginfod"), "-F", "-c", "1",
                         "-p", "8002", "-d", test_path("index"), folder));
    for (; *files; files++)
        WAIT_UNTIL(has_file(*files));
    return server;
}

#define STRIPPED "musl-3.1/shared-stripped"

static struct child *serve_libruby(void)
{
    const char *folder = test_cached("rubies/musl-3.1/shared/lib");
    return server_start(folder, ARGS(test_format("%s/libruby.so", folder)));
}

static struct child *sleeper_start(void)
{
    struct child *sleeper =
        test_ruby_start(STRIPPED, ARGS("-e", "$stdout.sync = true; puts 'ready'; sleep"));
    child_wait_blocked(sleeper);
    return sleeper;
}

static struct outcome snapshot(const struct child *target)
{
    return child_succeed(
        child_start(ARGS(RBSAMPLE, "snapshot", "--native", "all", "--pid", target->pid_text)));
}

Test(debuginfod, gives_names_and_a_layout_and_then_its_cache_does)
{
    struct child *target = sleeper_start();
    expect_lacks(snapshot(target).out, "vm_exec_core");

    struct child *server = serve_libruby();
    setenv("RBSAMPLE_NO_BUILTIN_LAYOUTS", "1", 1);
    struct outcome fetched = snapshot(target);
    expect_contains(fetched.out, "vm_exec_core");
    cr_expect_str_empty(fetched.err);

    command_output(ARGS("rm", "-r", "cache"));
    const char *library = test_cached("rubies/" STRIPPED "/lib/libruby.so");
    json_t *layout = json_parse(command_output(ARGS(RBSAMPLE, "layout", library)));
    cr_expect_str_eq(json_text_at(layout, "source"), "dwarf");

    kill(server->pid, SIGKILL);
    child_finish(server);
    expect_contains(snapshot(target).out, "vm_exec_core");
    unsetenv("DEBUGINFOD_URLS");
    expect_refusal(command_run(ARGS(RBSAMPLE, "layout", library)), 1, "DWARF");
}

/* Debian's debug files are like this. */
Test(debuginfod, gives_the_file_that_dwz_has_split_off)
{
    const char *folder = test_cached("rubies/musl-3.1/shared/lib");
    command_output(ARGS("mkdir", "served"));
    for (const char *const *copy = ARGS("served/libruby.so", "twin.so"); *copy; copy++)
        command_output(ARGS("cp", test_format("%s/libruby.so", folder), *copy));
    command_output(ARGS(test_tool("dwz"), "-m", "served/common", "-M", "/nowhere/common",
                        "served/libruby.so", "twin.so"));
    server_start(test_path("served"), ARGS("served/libruby.so", "served/common"));
    setenv("RBSAMPLE_NO_BUILTIN_LAYOUTS", "1", 1);
    expect_contains(snapshot(sleeper_start()).out, "vm_exec_core");
}

Test(debuginfod, a_launched_ruby_with_no_layout_is_recorded_once_that_arrives)
{
    serve_libruby();
    setenv("RBSAMPLE_NO_BUILTIN_LAYOUTS", "1", 1);
    struct child *recorder =
        run_launch(NO_OPTIONS, test_ruby_command(STRIPPED, ARGS("-e", "$stdin.gets")));
    run_wait_for(recorder, ARGS("--native", "all"), ";vm_exec_core;<main>;.*IO#gets;", 0);
    expect_lacks(without_load_warnings(run_finish(recorder).outcome.err), "rbsample: warning");
}

/* It takes connections, as the kernel does that for it, and never answers. */
static int silent_server_start(void)
{
    isolate();
    struct sockaddr_in address = {AF_INET, htons(8002), {htonl(INADDR_LOOPBACK)}, {0}};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert(bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
              listen(listener, 16) == 0);
    return listener;
}

Test(debuginfod, a_silent_server_holds_up_neither_sampling_nor_the_exit)
{
    SCOPED_FD int listener = silent_server_start();
    unsetenv("DEBUGINFOD_MAXTIME");
    setenv("DEBUGINFOD_TIMEOUT", "3600", 1);
    struct child *recorder =
        run_launch(NO_OPTIONS, test_ruby_command(STRIPPED, ARGS("-e", "$stdin.gets")));
    run_wait_for(recorder, NO_OPTIONS, ";<main>;IO#gets;", 100);
    WAIT_UNTIL(poll(&(struct pollfd){listener, POLLIN, 0}, 1, 0) == 1);
    expect_lacks(without_load_warnings(run_finish(recorder).outcome.err), "rbsample: warning");
}

Test(debuginfod, a_server_that_is_silent_or_gone_costs_only_a_warning)
{
    struct child *target = sleeper_start();
    int listener = silent_server_start();
    setenv("DEBUGINFOD_MAXTIME", "1", 1);
    struct outcome late = snapshot(target);
    expect_contains(late.out, "Kernel#sleep");
    expect_contains(late.err, "DEBUGINFOD_URLS");

    close(listener);
    setenv("DEBUGINFOD_MAXTIME", "80", 1);
    expect_contains(snapshot(target).err, "debug files are not fetched from DEBUGINFOD_URLS");
    expect_contains(command_output(ARGS(RBSAMPLE, "doctor", "--pid", target->pid_text)),
                    "debug files are not fetched from DEBUGINFOD_URLS");
}
