/* What the daemon's tests share. */
#include "daemon.h"

#include <glob.h>
#include <signal.h>
#include <unistd.h>

const char *own_mark(void)
{
    static uint64_t mark;
    if (!mark)
        mark = clock_now();
    return test_format("mark-%d-%llu", getpid(), (unsigned long long)mark);
}

struct child *target_start(void)
{
    return test_ruby_start("system", ARGS(FIXTURE("on_demand.rb"), own_mark()));
}

json_t *target_do(struct child *target, const char *ruby)
{
    child_send(target, ruby);
    return json_parse(child_wait_line(target, "done"));
}

const char *const *daemon_command(const char *const *options)
{
    return args_join(ARGS(RBSAMPLE, "daemon", "--dir", "window", "--listen", "0"), options);
}

const char *daemon_log(struct daemon daemon)
{
    return test_file_read(daemon.child->err_path);
}

static const char *word_after(const char *text, const char *before, const char *endings)
{
    const char *word = strstr(text, before);
    cr_assert_not_null(word, "no \"%s\" in: %s", before, text);
    word += strlen(before);
    return test_format("%.*s", (int)strcspn(word, endings), word);
}

struct daemon daemon_await(struct child *child)
{
    struct daemon daemon = {.child = child};
    WAIT_UNTIL(strstr(daemon_log(daemon), "listening on") || !child_is_alive(child));
    daemon.port = word_after(daemon_log(daemon), "listening on http://127.0.0.1:", "/");
    const char *file = word_after(daemon_log(daemon), "with the token in ", "\n");
    daemon.token = word_after(test_file_read(file), "", "\n");
    return daemon;
}

struct daemon daemon_start(const char *const *options)
{
    return daemon_await(child_start(daemon_command(options)));
}

struct daemon daemon_start_on(const struct child *target, const char *const *options)
{
    struct daemon daemon = daemon_start(args_join(ARGS("--pid", target->pid_text), options));
    WAIT_UNTIL(daemon_metric(daemon, "rbsample_samples_total") > 0);
    return daemon;
}

const char *daemon_stop(struct daemon daemon)
{
    kill(daemon.child->pid, SIGTERM);
    struct outcome outcome = child_succeed(daemon.child);
    cr_expect_str_empty(outcome.out);
    expect_contains(outcome.err, "stopped on SIGTERM");
    expect_lacks(outcome.err, daemon.token);
    return outcome.err;
}

const char *daemon_url(struct daemon daemon, const char *route)
{
    return test_format("http://127.0.0.1:%s%s", daemon.port, route);
}

struct reply daemon_ask(struct daemon daemon, const char *route, const char *const *options)
{
    test_file_write("body", "");
    const char *headers = command_output(
        args_join(ARGS(test_tool("curl"), "-q", "-gsS", "--noproxy", "*", "--path-as-is", "-D", "-",
                       "-o", "body", daemon_url(daemon, route)),
                  options));
    return (struct reply){(int)strtol(word_after(headers, " ", " "), NULL, 10), headers,
                          test_file_read("body")};
}

struct reply daemon_try(struct daemon daemon, const char *route)
{
    return daemon_ask(daemon, route, ARGS("--oauth2-bearer", daemon.token));
}

const char *daemon_get(struct daemon daemon, const char *route)
{
    struct reply reply = daemon_try(daemon, route);
    cr_assert_eq(reply.status, 200, "%s gave %d: %s", route, reply.status, reply.body);
    return reply.body;
}

double daemon_metric(struct daemon daemon, const char *name)
{
    return strtod(word_after(daemon_get(daemon, "/metrics"), test_format("\n%s ", name), "\n"),
                  NULL);
}

void daemon_await_ticks(struct daemon daemon, int count)
{
    double first = daemon_metric(daemon, "rbsample_ticks_total");
    WAIT_UNTIL(daemon_metric(daemon, "rbsample_ticks_total") >= first + count);
}

void daemon_await_work(struct daemon daemon, struct child *target, const char *ruby,
                       const char *part)
{
    WAIT_UNTIL(target_do(target, ruby) &&
               strstr(daemon_get(daemon, "/profile?format=collapsed"), part));
}

bool daemon_has_seen(struct daemon daemon, pid_t pid)
{
    return strstr(daemon_get(daemon, "/processes"), test_format("\"pid\":%d,", pid)) != NULL;
}

const char *range_of(json_t *done)
{
    return test_format("from=%.6f&to=%.6f", json_number_at(done, "from"),
                       json_number_at(done, "to"));
}

double length_of(json_t *done)
{
    return 1000 * (json_number_at(done, "to") - json_number_at(done, "from"));
}

double unix_time(void)
{
    return (double)clock_read(CLOCK_REALTIME) / (double)SECOND;
}

const char *const *files_like(const char *pattern)
{
    glob_t found = {0};
    glob(test_path(pattern), 0, NULL, &found);
    const char **paths = test_keep(xcalloc(found.gl_pathc + 1, sizeof *paths));
    for (size_t i = 0; i < found.gl_pathc; i++)
        paths[i] = test_format("%s", found.gl_pathv[i]);
    globfree(&found);
    return paths;
}

size_t count_of(const char *const *list)
{
    size_t count = 0;
    while (list[count])
        count++;
    return count;
}

/* du fails when a file goes while it counts, and gives the total all the same. */
static double count_folder(void)
{
    return strtod(command_run(ARGS("du", "-s", "-B1", "window")).out, NULL);
}

/* One count may have both a file that was deleted meanwhile and the one that it made way for. */
double folder_bytes(void)
{
    return fmin(count_folder(), count_folder());
}

json_t *table_of(const char *path, const char *measure, const char *key)
{
    struct outcome report =
        command_run(ARGS(RBSAMPLE, "report", path, "-fjson", "--measure", measure, "--by", key));
    cr_assert(report.status == 0 && !*report.err, "%s", report.err);
    return json_parse(report.out);
}
