/* The token, bad requests, and the limits on clients. */
#include "daemon.h"
#include "rbsample/base/file.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#define NO_TARGET "--pidfile", "none"

enum {
    MOST_CONNECTIONS = 64,
    MOST_PROFILES = 16
};

static int connect_and_send(struct daemon daemon, const char *text)
{
    struct sockaddr_in address = {AF_INET, htons((uint16_t)strtol(daemon.port, NULL, 10)),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert_eq(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    cr_assert(file_write_all(fd, text, strlen(text)));
    return fd;
}

static int start_request(struct daemon daemon, const char *route)
{
    return connect_and_send(daemon,
                            test_format("GET %s&token=%s HTTP/1.0\r\n\r\n", route, daemon.token));
}

static bool is_readable(int fd)
{
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) == 1;
}

Test(token, is_needed_on_every_route_but_healthz)
{
    struct daemon daemon = daemon_start(ARGS(NO_TARGET));
    struct stat status;
    cr_assert_eq(stat(test_path("window/token"), &status), 0);
    cr_expect_eq(status.st_mode & 0777, 0600);
    cr_expect_eq(daemon_ask(daemon, "/healthz", NO_OPTIONS).status, 200);
    for (const char *const *route = ARGS("/", "/profile", "/processes", "/debug/pprof/profile",
                                         "/metrics", "/token", "/healthz/../metrics");
         *route; route++) {
        struct reply reply = daemon_ask(daemon, *route, NO_OPTIONS);
        cr_expect_eq(reply.status, 401, "%s gave %d", *route, reply.status);
        expect_contains(reply.headers, "WWW-Authenticate: Bearer");
    }
    for (const char *const *wrong =
             ARGS("", test_format("%.31s", daemon.token), test_format("%s0", daemon.token),
                  test_format("%s%%00", daemon.token));
         *wrong; wrong++) {
        const char *route = test_format("/metrics?token=%s", *wrong);
        const char *header = test_format("Authorization: Bearer %s", *wrong);
        cr_expect_eq(daemon_ask(daemon, route, ARGS("-H", header)).status, 401);
    }
    const char *route = test_format("/metrics?token=%s", daemon.token);
    cr_expect_eq(daemon_ask(daemon, route, NO_OPTIONS).status, 200);
    expect_near(daemon_metric(daemon, "rbsample_unauthorized_requests_total"), 11, 0);
    daemon_stop(daemon);
}

Test(token, comes_from_a_file_as_people_save_it)
{
    test_file_write("secret", "\xEF\xBB\xBF"
                              "c2Vj+cmV0/dG9rZW4=\r\n");
    struct daemon daemon = daemon_start(ARGS(NO_TARGET, "--token-file", "secret"));
    daemon.token = "c2Vj+cmV0/dG9rZW4=";
    daemon_get(daemon, "/metrics");
    cr_expect_eq(daemon_ask(daemon, "/?token=c2Vj+cmV0/dG9rZW4=", NO_OPTIONS).status, 200);
    daemon_stop(daemon);
    cr_expect_not(test_file_exists("window/token"));

    const char *const *command = daemon_command(ARGS(NO_TARGET, "--token-file", "secret"));
    for (const char *const *text = ARGS("", "\n", "two words\n"); *text; text++) {
        test_file_write("secret", *text);
        expect_refusal(command_run(command), 1, "does not hold a token");
    }
    cr_assert_eq(chmod(test_file_write("window/token", "known\n"), 0644), 0);
    expect_refusal(command_run(daemon_command(ARGS(NO_TARGET))), 1, "this user alone");
}

Test(requests, a_bad_one_is_told_why)
{
    static const struct {
        const char *route;
        int status;
        const char *cause;
    } cases[] = {
        {"/debug/pprof/heap", 404, "no such route"},
        {"/profile?last=0", 400, "last takes"},
        {"/profile?last=1s%00", 400, "last takes"},
        {"/profile?last=1s&last=2s", 400, "last is given twice"},
        {"/profile?last=1s&from=5", 400, "not both"},
        {"/profile?from=5m", 400, "Unix seconds"},
        {"/profile?from=9&to=8", 400, "later than from"},
        {"/profile?from=4000000000", 400, "in the future"},
        {"/profile?from=8&to=9", 404, "nothing is kept"},
        {"/profile?pid=-1", 400, "pid takes"},
        {"/profile?label", 400, "label takes"},
        {"/profile?measure=retained", 400, "measure takes"},
        {"/profile?format=gif", 400, "format takes"},
        {"/profile?format=pprof&by=line", 400, "by and limit are for"},
        {"/profile?seconds=1", 400, "unknown parameter"},
        {"/debug/pprof/profile?seconds=0", 400, "from 1 to 300"},
        {"/debug/pprof/profile?seconds=301", 400, "from 1 to 300"},
    };
    struct daemon daemon = daemon_start(ARGS(NO_TARGET));
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct reply reply = daemon_try(daemon, cases[i].route);
        cr_expect_eq(reply.status, cases[i].status, "%s gave %d", cases[i].route, reply.status);
        expect_contains(reply.body, cases[i].cause);
    }
    cr_expect_eq(daemon_ask(daemon, "/", ARGS("-XPUT", "--oauth2-bearer", daemon.token)).status,
                 405);
    cr_expect_eq(daemon_ask(daemon, "/healthz", ARGS("-d", "body")).status, 413);
    int fd = connect_and_send(daemon, test_format("GET /healthz HTTP/1.0\r\nX: %66000s\r\n", "x"));
    char status[11] = "";
    cr_expect_eq(read(fd, status, sizeof status - 1), sizeof status - 1);
    cr_expect_str_eq(status + strlen("HTTP/1.1"), " 4");
    daemon_stop(daemon);
}

Test(requests, a_parameter_may_be_repeated_as_scrapers_do)
{
    struct daemon daemon = daemon_start(ARGS(NO_TARGET));
    daemon_get(daemon, "/debug/pprof/profile?measure=wall&seconds=1&seconds=1");
    daemon_stop(daemon);
}

Test(requests, every_format_is_served_with_or_without_samples)
{
    static const char *const formats[][3] = {
        {"text", "text/plain", "Fixture.count_to"},
        {"markdown", "text/plain", "| "},
        {"json", "application/json", "\"rows\""},
        {"flamegraph", "text/html", "<!DOCTYPE html>"},
        {"svg", "image/svg+xml", "<svg"},
        {"firefox", "application/json", "preprocessedProfileVersion"},
        {"speedscope", "application/json", "speedscope.app"},
        {"collapsed", "text/plain", ";Object#burst;"},
        {"callgrind", "text/plain", "# callgrind format"},
        {"trace", "application/json", "\"ph\""},
        {"stackprof", "application/json", "\"gc_samples\""},
        {"dot", "text/plain", "digraph"},
        {"pprof", "application/octet-stream", "\x1f\x8b"},
        {"rbsample", "application/octet-stream", "RBSAMPLE"},
    };
    struct child *target = target_start();
    struct daemon daemon = daemon_start_on(target, NO_OPTIONS);
    daemon_await_work(daemon, target, "burst(200)", ";Fixture.count_to");
    for (size_t i = 0; i < ARRAY_COUNT(formats); i++) {
        struct reply reply = daemon_try(daemon, test_format("/profile?format=%s", formats[i][0]));
        expect_contains(reply.headers, test_format("Content-Type: %s", formats[i][1]));
        expect_contains(reply.body, formats[i][2]);
        daemon_get(daemon, test_format("/profile?format=%s&label=absent", formats[i][0]));
    }
    daemon_stop(daemon);
}

Test(requests, one_that_passes_a_limit_is_told_how_to_ask_for_less)
{
    struct child *target = target_start();
    for (const char *const *limit = ARGS("--max-memory", "--max-output"); *limit; limit++) {
        struct daemon daemon = daemon_start_on(target, ARGS(*limit, "1K"));
        struct reply reply;
        WAIT_UNTIL(target_do(target, "30.times { |number| invent(number) }; burst(100)") &&
                   (reply = daemon_try(daemon, "/profile?format=flamegraph")).status != 200);
        cr_expect_eq(reply.status, 422, "%s gave %d", *limit, reply.status);
        expect_contains(reply.body, "the limit of 1K\nAsk for a shorter time");
        cr_expect_eq(daemon_ask(daemon, "/healthz", NO_OPTIONS).status, 200);
        daemon_stop(daemon);
    }
}

Test(clients, idle_ones_make_way)
{
    struct daemon daemon = daemon_start(ARGS(NO_TARGET));
    int scraper = start_request(daemon, "/debug/pprof/profile?seconds=300");
    daemon_get(daemon, "/metrics");
    int idlers[MOST_CONNECTIONS + 20];
    for (size_t i = 0; i < ARRAY_COUNT(idlers); i++)
        idlers[i] = connect_and_send(daemon, "GET /metr");
    daemon_get(daemon, "/profile");
    size_t open = 0;
    for (size_t i = 0; i < ARRAY_COUNT(idlers); i++)
        open += !is_readable(idlers[i]);
    cr_expect_eq(open, MOST_CONNECTIONS - 2);
    cr_expect_not(is_readable(scraper));

    daemon_stop(daemon);
    const char *answer = test_keep(file_read_all(scraper, 4096, NULL));
    expect_contains(answer, " 503 ");
    expect_contains(answer, "the daemon is stopping");
}

Test(clients, too_many_profiles_at_once_get_429_until_one_leaves)
{
    struct daemon daemon = daemon_start(ARGS(NO_TARGET));
    int scrapers[MOST_PROFILES];
    for (size_t i = 0; i < ARRAY_COUNT(scrapers); i++)
        scrapers[i] = start_request(daemon, "/debug/pprof/profile?seconds=300");
    daemon_get(daemon, "/metrics");
    cr_expect_eq(daemon_try(daemon, "/profile").status, 429);
    close(scrapers[0]);
    WAIT_UNTIL(daemon_try(daemon, "/profile").status == 200);
    daemon_stop(daemon);
}

MEASURED_TEST(clients, one_that_never_reads_holds_up_nothing)
{
    struct child *target = target_start();
    struct daemon daemon = daemon_start_on(target, ARGS("--rate", "200"));
    /* Deep stacks of long names, for a reply that no socket's buffer holds. */
    target_do(target,
              "name = 'm' * 2000; Object.class_eval(\"def #{name}(n); burst(5) if n % 10 == "
              "0; #{name}(n - 1) if n > 0; end\"); send(name, 600)");
    int stalled = start_request(daemon, "/profile?format=collapsed");
    WAIT_UNTIL(is_readable(stalled));

    json_t *done = target_do(target, "aftermath(500)");
    const char *route = test_format("/profile?format=collapsed&%s", range_of(done));
    expect_over(collapsed_count(collapsed_parse(daemon_get(daemon, route)), ";Object#aftermath;"),
                90);
    size_t length = 0;
    test_keep(file_read_all(stalled, 1 << 30, &length));
    expect_over((double)length, 12e6);
    daemon_stop(daemon);
}
