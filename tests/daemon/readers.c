/* The daemon as pprof, Prometheus, Chromium and systemd see it. */
#include "daemon.h"
#include "support/browser.h"

#include <inttypes.h>

static const char *pprof(const char *const *args)
{
    return command_output(args_join(ARGS("env", test_format("GOCACHE=%s", test_path("go")),
                                         test_format("PPROF_TMPDIR=%s", test_folder()),
                                         test_tool("go"), "tool", "pprof"),
                                    args));
}

struct stretch {
    uint64_t start;
    uint64_t duration;
};

/* As protoc reads them, with no schema: fields 9 and 10 of a Profile. */
static struct stretch stretch_of(const char *file)
{
    const char *fields = command_output(
        ARGS("sh", "-c", "gzip -dc \"$1\" | \"$0\" --decode_raw", test_tool("protoc-c"), file));
    const char *start = strstr(fields, "\n9: ");
    const char *duration = strstr(fields, "\n10: ");
    cr_assert(start && duration, "%s", fields);
    return (struct stretch){strtoull(start + strlen("\n9: "), NULL, 10),
                            strtoull(duration + strlen("\n10: "), NULL, 10)};
}

Test(pprof, windows_follow_each_other_exactly)
{
    struct child *target = target_start();
    struct daemon daemon = daemon_start_on(target, ARGS("--rotate", "700ms"));
    target_do(target, "Process.setproctitle('the shop'); aftermath(50); sleep 0.03");
    child_send(target, "request('GET /cart') { loop { burst(2); sleep 0.008 } }");
    const char *url =
        daemon_url(daemon, test_format("/debug/pprof/profile?seconds=1&token=%s", daemon.token));
    nanoseconds asked = clock_read(CLOCK_REALTIME);
    pprof(ARGS("-proto", "-output", "first.pb.gz", url));
    pprof(ARGS("-proto", "-output", "second.pb.gz", url));
    nanoseconds answered = clock_read(CLOCK_REALTIME);

    struct stretch first = stretch_of("first.pb.gz");
    struct stretch second = stretch_of("second.pb.gz");
    cr_expect_geq(first.start, asked);
    cr_expect_eq(first.duration, SECOND);
    /* Only a client that was held up for two seconds may have a gap. */
    cr_expect(second.start == first.start + first.duration ||
                  second.start > first.start + first.duration + 2 * SECOND,
              "the second starts %.6f s later",
              (double)(second.start - first.start) / (double)SECOND);
    cr_expect_geq(second.duration, SECOND);
    cr_expect_leq(second.start + second.duration, answered);

    const char *raw = pprof(ARGS("-raw", "second.pb.gz"));
    expect_contains(raw, "samples/count cpu/nanoseconds");
    for (const char *const *part = ARGS("Object#burst", "label:[GET /cart]", "thread:[main]",
                                        "process:[the shop]", test_format("pid:[%d]", target->pid));
         *part; part++)
        expect_contains(raw, *part);
    expect_lacks(pprof(ARGS("-raw", "first.pb.gz")), "Object#aftermath");
    daemon_stop(daemon);
}

static size_t count_lines_with(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text = strchrnul(text + 1, '\n'))
        count++;
    return count;
}

/* The fields of a scrape, as protoc reads them. Each sample is a field 2. */
static const char *scraped_fields(struct daemon daemon, const char *parameters)
{
    daemon_get(daemon, test_format("/debug/pprof/profile?seconds=1&measure=wall&%s", parameters));
    return command_output(
        ARGS("sh", "-c", "gzip -dc body | \"$0\" --decode_raw", test_tool("protoc-c")));
}

Test(pprof, fewer_tags_give_fewer_samples_and_no_value_is_too_long_for_pyroscope)
{
    struct child *target = target_start();
    target_do(target, "Fixture.settle(Array.new(20) { |n| Thread.new { "
                      "request('x' * 3000 + (n % 2).to_s) { sleep } } })");
    struct daemon daemon = daemon_start_on(target, NO_OPTIONS);
    const char *fields = scraped_fields(daemon, "label=x*");
    cr_expect_eq(count_lines_with(fields, "\n2 {"), 20);
    cr_expect_eq(count_lines_with(fields, "xxxxxxxx"), 2);
    for (const char *at = fields; (at = strstr(at, "xxxxxxxx")); at += strcspn(at, "\n"))
        cr_expect_leq(strcspn(at, "\n"), 2048);

    cr_expect_eq(count_lines_with(scraped_fields(daemon, "label=x*&tags=pid,label"), "\n2 {"), 2);
    cr_expect_eq(count_lines_with(scraped_fields(daemon, "label=x*&tags=none"), "\n2 {"), 1);
    /* The one sample still has the time of all twenty threads, each asleep throughout. */
    expect_contains(pprof(ARGS("-raw", "body")),
                    test_format(" %" PRIu64 ": ", 20 * stretch_of("body").duration));
    cr_expect_eq(daemon_try(daemon, "/debug/pprof/profile?tags=host").status, 400);
    daemon_stop(daemon);
}

static double query(const char *port, const char *expression)
{
    struct outcome outcome =
        command_run(ARGS(test_tool("curl"), "-qsf", "--noproxy", "*", "--data-urlencode",
                         test_format("query=%s", expression),
                         test_format("http://127.0.0.1:%s/api/v1/query", port)));
    json_t *rows = outcome.status == 0 ? json_at(json_parse(outcome.out), "data/result") : NULL;
    return json_array_size(rows) ? strtod(json_text_at(rows, "0/value/1"), NULL) : -1;
}

MEASURED_TEST(metrics, are_scraped_by_prometheus)
{
    struct child *target = target_start();
    struct daemon daemon = daemon_start_on(target, NO_OPTIONS);
    test_file_write("prometheus.yml",
                    test_format("scrape_configs:\n"
                                "  - job_name: rbsample\n"
                                "    scrape_interval: 250ms\n"
                                "    authorization: {credentials_file: window/token}\n"
                                "    static_configs: [{targets: ['127.0.0.1:%s']}]\n",
                                daemon.port));
    struct child *prometheus = child_start(
        ARGS(test_cached("prometheus/usr/bin/prometheus"), "--config.file=prometheus.yml",
             "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"));
    json_t *done = target_do(target, "burst(400); sleep 0.5");
    daemon_get(daemon, "/metrics");
    command_output(
        ARGS("sh", "-c", "\"$0\" check metrics <body", test_cached("prometheus/usr/bin/promtool")));

    static const char listening[] = "msg=\"Listening on\" address=127.0.0.1:";
    const char *said;
    WAIT_UNTIL((said = strstr(test_file_read(prometheus->err_path), listening)));
    const char *port = test_format("%ld", strtol(said + strlen(listening), NULL, 10));
    WAIT_UNTIL(query(port, "up") == 1);
    expect_near(query(port, "rbsample_processes"), 1, 0);
    expect_near(query(port, "rbsample_thread_cpu_seconds_total"),
                json_number_at(done, "cpu") / 1000, 0.05);
    expect_near(query(port, "rbsample_thread_seconds_total{state='sleep'}"), 0.5, 0.05);
    daemon_stop(daemon);
}

static void drive_page(const char *browser)
{
    struct child *target = target_start();
    struct child *other = target_start();
    target_do(other, "Process.setproctitle(\"<img src=x> #{ARGV[0]}\")");
    struct daemon daemon = daemon_start(ARGS("--match", own_mark()));
    WAIT_UNTIL(daemon_has_seen(daemon, target->pid) && daemon_has_seen(daemon, other->pid));
    json_t *burst = target_do(target, "request('GET /burst') { burst(600) }");
    target_do(target, "sleep 0.3");
    daemon_await_work(daemon, other, "aftermath(300)", ";Object#aftermath;");
    child_succeed(other);
    const char *ended = test_format("/processes?pid=%d", other->pid);
    WAIT_UNTIL(strstr(daemon_get(daemon, ended), "\"ended\":true"));
    const char *ended_by = test_format("%.3f", unix_time());

    browser_run(browser, "daemon/page.js",
                ARGS(daemon_url(daemon, "/"), daemon.token, json_show(burst), ended_by), 10);
    daemon_stop(daemon);
}

TEST_IN_BROWSERS(page, drive_page)

#define UNIT (SOURCE_DIR "/packaging/systemd/rbsample.service")

Test(unit, is_valid_and_hardened)
{
    const char *analyze = test_tool("systemd-analyze");
    command_output(ARGS("sh", "-c", "sed \"s|/usr/bin/rbsample|$0|\" \"$1\" >rbsample.service",
                        RBSAMPLE, UNIT));
    struct outcome verified =
        command_run(ARGS(analyze, "verify", "--man=no", "./rbsample.service"));
    cr_expect_eq(verified.status, 0, "%s", verified.err);
    expect_lacks(verified.err, "rbsample.service");
    command_output(ARGS(analyze, "security", "--offline=true", "--threshold=30", UNIT));
}

/* Gives how long the target was paused. */
static double sample_with_capabilities(const char *option)
{
    require_root();
    expect_contains(test_file_read(UNIT),
                    "AmbientCapabilities=CAP_SYS_PTRACE CAP_DAC_READ_SEARCH CAP_SYS_NICE "
                    "CAP_SETUID CAP_SETGID\n");
    expect_contains(test_file_read(UNIT), "AmbientCapabilities=CAP_BPF CAP_PERFMON\n");
    const char *capabilities =
        "-all,+sys_ptrace,+dac_read_search,+sys_nice,+setuid,+setgid,+bpf,+perfmon";
    if (command_run(ARGS("setpriv", "--inh-caps", capabilities, "true")).status != 0)
        test_skip("this machine withholds a capability that the unit has");
    struct child *target = target_start();
    struct daemon daemon = daemon_await(child_start(
        as_ordinary_user(args_join(ARGS("--no-new-privs", "--bounding-set", capabilities,
                                        "--inh-caps", capabilities, "--ambient-caps", capabilities),
                                   daemon_command(ARGS(option, "--match", own_mark()))))));
    WAIT_UNTIL(daemon_has_seen(daemon, target->pid));
    daemon_await_work(daemon, target, "burst(200)", ";Object#burst;");
    daemon_await_work(daemon, target,
                      "require 'zlib'; Zlib.deflate(Random.new.bytes(4_000_000)).size", ";deflate");
    double paused = daemon_metric(daemon, "rbsample_paused_seconds_total");
    expect_lacks(daemon_stop(daemon), "warning");
    return paused;
}

Test(unit, has_the_capabilities_to_sample_another_user)
{
    cr_expect_gt(sample_with_capabilities("--capture=ptrace"), 0);
}

Test(unit, has_the_capabilities_for_kernel_capture)
{
    cr_expect_eq(sample_with_capabilities("--capture=kernel"), 0);
}
