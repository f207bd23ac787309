/* `rbsample view`, as curl and Mozilla's reader see it. */
#include "profile/sample.h"
#include "support/firefox.h"
#include "support/support.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULTS ((const char *const[]){NULL})

struct server {
    struct child *child;
    const char *firefox;
    const char *base; /* the flame graph's address, which ends in the token and a slash */
    const char *port;
    const char *token;
};

static struct server server_wait(struct child *child)
{
    struct server server = {.child = child, .firefox = child_wait_line(child, "Firefox Profiler:")};
    server.base = strstr(child_wait_line(child, "Flame graph:"), "http://127.0.0.1:");
    cr_assert_not_null(server.base);
    char *rest = test_format("%s", strrchr(server.base, ':') + 1);
    server.port = strsep(&rest, "/");
    server.token = strsep(&rest, "/");
    return server;
}

static struct server server_start(const char *recording, const char *const *options)
{
    return server_wait(
        child_start(args_join(ARGS(RBSAMPLE, "view", "--no-browser", recording), options)));
}

static struct outcome server_stop(struct server server, int signal_number)
{
    kill(server.child->pid, signal_number);
    return child_succeed(server.child);
}

/* Gives the status line and the headers. The body goes to the file "body". */
static const char *request(struct server server, const char *option, const char *path)
{
    return command_output(ARGS(test_tool("curl"), "-q", "-sS", "--noproxy", "*", "--path-as-is",
                               "-D", "-", "-o", "body", option,
                               test_format("http://127.0.0.1:%s/%s", server.port, path)));
}

static const char *get(struct server server, const char *route)
{
    return request(server, "--get", test_format("%s%s", server.token, route));
}

static const char *served_profile(const char *recording, const char *const *options)
{
    struct server server = server_start(recording, options);
    expect_contains(get(server, "/profile.json.gz"), " 200 ");
    server_stop(server, SIGTERM);
    return command_output(ARGS("gzip", "-dc", "body"));
}

Test(view, hands_the_profile_to_the_firefox_profiler)
{
    struct server server = server_start(sample_write("shop.rbsample", 0), DEFAULTS);
    cr_expect_str_eq(server.firefox,
                     test_format("https://profiler.firefox.com/from-url/"
                                 "http%%3A%%2F%%2F127.0.0.1%%3A%s%%2F%s%%2Fprofile.json.gz/",
                                 server.port, server.token));
    const char *path = test_format("%s/profile.json.gz", server.token);
    const char *preflight = request(server, "-XOPTIONS", path);
    expect_contains(preflight, " 204 ");
    expect_contains(preflight, "Access-Control-Allow-Origin: *");
    expect_contains(request(server, "--head", path), "Content-Type: application/gzip");
    expect_contains(request(server, "--get", path), "Access-Control-Allow-Origin: *");
    server_stop(server, SIGINT);

    firefox_cli_load("body");
    json_t *info = firefox_cli(ARGS("profile", "info"));
    expect_near(json_number_at(info, "processCount"), 2, 0);
    expect_near(json_number_at(info, "threadCount"), 3, 0);
}

Test(view, can_name_another_copy_of_the_profiler_and_another_measure)
{
    const char *recording = sample_write("a.rbsample", 0);
    struct server server =
        server_start(recording, ARGS("--viewer", "http://localhost:4242/", "--measure", "cpu"));
    cr_expect_eq(strstr(server.firefox, "http://localhost:4242/from-url/http%3A"), server.firefox);
    get(server, "/profile.json.gz");
    command_output(ARGS("mv", "body", "body.gz"));
    cr_expect_str_eq(json_text_at(json_parse_file("body.gz"), "meta/product"),
                     "CPU time: shop server");
    server_stop(server, SIGTERM);
    struct outcome refusal =
        command_run(ARGS(RBSAMPLE, "view", recording, "--viewer", "localhost:4242"));
    cr_expect_eq(refusal.status, 2);
    expect_contains(refusal.err, "--viewer takes an address");
}

Test(view, serves_the_flame_graph_that_report_writes)
{
    struct server server = server_start(sample_write("shop.rbsample", 0), DEFAULTS);
    const char *page = command_output(ARGS(RBSAMPLE, "report", "shop.rbsample", "-fflamegraph"));
    unlink(test_path("shop.rbsample"));
    for (const char *const *route = ARGS("/", "", "/?again"); *route; route++) {
        const char *headers = get(server, *route);
        expect_contains(headers, "Content-Type: text/html; charset=utf-8");
        expect_contains(headers, "Referrer-Policy: no-referrer");
        expect_lacks(headers, "Access-Control");
        cr_expect(strcmp(test_file_read("body"), page) == 0);
    }
    server_stop(server, SIGTERM);
}

Test(view, serves_nothing_else_and_nothing_without_the_token)
{
    struct server server = server_start(sample_write("shop.rbsample", 0), DEFAULTS);
    struct server other = server_start("shop.rbsample", DEFAULTS);
    cr_expect_eq(strlen(server.token), 32);
    const char *const *paths =
        ARGS("", "/", "profile.json.gz", "/profile.json.gz", "shop.rbsample", other.token,
             test_format("%.31s/", server.token), test_format("%s0/", server.token),
             test_format("%s%%00/", server.token), test_format("%s/shop.rbsample", server.token),
             test_format("%s/../shop.rbsample", server.token),
             test_format("%s/%s", server.token, test_path("shop.rbsample")));
    for (; *paths; paths++) {
        const char *headers = request(server, "--get", *paths);
        expect_contains(headers, " 404 ");
        expect_lacks(headers, "Access-Control");
        expect_lacks(test_file_read("body"), server.token);
    }
    expect_contains(request(server, "-XOPTIONS", "profile.json.gz"), " 404 ");
    expect_lacks(request(server, "-XDELETE", server.token), " 200 ");
    expect_contains(get(server, "/"), " 200 ");
    server_stop(server, SIGINT);
    server_stop(other, SIGINT);
}

Test(view, embeds_ruby_source_and_no_other_file)
{
    /* Root is given only what everyone may read. */
    cr_assert_eq(chmod(test_folder(), 0755), 0);
    test_file_write("app.rb", "puts :from_the_app\r\n");
    test_file_write("moved.rb", "puts :from_the_root\n");
    test_file_write("notes.txt", "private words\n");
    cr_assert_eq(symlink("notes.txt", test_path("link.rb")), 0);
    cr_assert_eq(mkfifo(test_path("pipe.rb"), 0600), 0);
    struct draft draft = draft_open("theirs.rbsample", SAMPLE_START);
    stack_id stack = 0;
    for (const char *const *name =
             ARGS("app.rb", "notes.txt", "link.rb", "pipe.rb", "old/moved.rb");
         *name; name++)
        stack = draft_call(&draft, stack, *name, test_path(*name), 1);
    draft_spans(&draft, 1, (struct profile_span){.stack = stack});
    const char *recording = draft_finish(&draft);

    const char *plain = served_profile(recording, DEFAULTS);
    expect_contains(plain, "\"puts :from_the_app\\n\"");
    expect_lacks(plain, "from_the_root");
    expect_lacks(plain, "private words");
    const char *rooted = served_profile(recording, ARGS("--source-root", "."));
    expect_contains(rooted, "from_the_root");
    expect_lacks(rooted, "private words");
    expect_lacks(served_profile(recording, ARGS("--no-source")), "puts");
}

Test(view, opens_the_browser_that_the_user_chose)
{
    const char *recording = sample_write("shop.rbsample", 0);
    test_file_write("browser", "printf %s \"$1\" >opening && mv opening opened\n");
    struct server server = server_wait(child_start(
        ARGS("env", "-u", "SUDO_UID", "BROWSER=sh browser", RBSAMPLE, "view", recording)));
    WAIT_UNTIL(test_file_exists("opened"));
    cr_expect_str_eq(test_file_read("opened"), server.firefox);
    server_stop(server, SIGINT);

    server = server_wait(child_start(ARGS("env", "BROWSER=./absent", "SSH_CONNECTION=yes", RBSAMPLE,
                                          "view", recording, "--listen=localhost:0")));
    expect_contains(get(server, "/"), " 200 ");
    const char *said = server_stop(server, SIGINT).err;
    expect_contains(said, "cannot run ./absent");
    expect_contains(said, test_format("-L %s:127.0.0.1:%s", server.port, server.port));
}

Test(view, follows_record_with_open)
{
    struct child *recorder =
        child_start(ARGS("env", "BROWSER=true", RBSAMPLE, "record", "--open", "-o", "app.rbsample",
                         "--", test_ruby("system"), "-e", "$stdin.gets"));
    WAIT_UNTIL(strstr(command_run(ARGS(RBSAMPLE, "report", "app.rbsample", "-fcollapsed")).out,
                      "IO#gets"));
    child_send(recorder, "");
    struct server server = server_wait(recorder);
    expect_contains(get(server, "/"), " 200 ");
    expect_contains(test_file_read("body"), "IO#gets");
    server_stop(server, SIGINT);
}

Test(view, says_what_is_wrong)
{
    struct server server = server_start(sample_write("shop.rbsample", 0), DEFAULTS);
    struct outcome taken =
        command_run(ARGS(RBSAMPLE, "view", "shop.rbsample", "--listen", server.port));
    cr_expect_eq(taken.status, 1);
    expect_contains(taken.err, "already in use");
    server_stop(server, SIGINT);

    for (const char *const *address = ARGS("", ":", ":80", "127.0.0.1", "127.0.0.1:65536", "::1:80",
                                           "[]:80", "[:80", "[127.0.0.1]:80", "localhost:-1");
         *address; address++) {
        struct outcome wrong = command_run(ARGS(RBSAMPLE, "view", "absent", "--listen", *address));
        cr_expect_eq(wrong.status, 2, "`%s` was taken", *address);
        expect_contains(wrong.err, "--listen takes");
    }
    struct outcome missing = command_run(ARGS(RBSAMPLE, "view", "absent.rbsample"));
    cr_expect_eq(missing.status, 1);
    expect_contains(missing.err, "absent.rbsample");
}
