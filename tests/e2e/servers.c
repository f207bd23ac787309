/* Real servers on loopback, none of which knows of rbsample. */
#include "frameworks.h"

#include <signal.h>

struct puma {
    struct child *master;
    const char *url;
    pid_t workers[3];
};

static pid_t await_worker(struct child *master)
{
    return (pid_t)json_number_at(json_parse(child_wait_line(master, "worker")), "pid");
}

static struct puma puma_start_with(const char *const *command, const char *app)
{
    struct puma puma = {
        .master = child_start(args_join(command, ARGS("-C", FIXTURE("web/puma.rb"), app)))};
    puma.url = child_wait_line(puma.master, test_format("[%d] * Listening on", puma.master->pid));
    puma.workers[0] = await_worker(puma.master);
    puma.workers[1] = await_worker(puma.master);
    return puma;
}

static struct puma puma_start(const char *app)
{
    return puma_start_with(ARGS(test_ruby("system"), test_tool("puma")), app);
}

static struct child *client_start(const char *url, const char *rounds, const char *const *paths)
{
    return child_start(
        args_join(ARGS(test_ruby("system"), FIXTURE("web/client.rb"), url, "1", rounds), paths));
}

static struct child *load_start(struct puma puma, const char *path, const char *connections,
                                const char *duration)
{
    const char *url = test_format("%s%s", puma.url, path);
    return child_start(ARGS(test_tool("wrk"), "-t1", "-c", connections, "-d", duration, "--timeout",
                            "30s", "-H", "Connection: close", url));
}

static bool has_served(pid_t worker)
{
    struct outcome report = command_run(ARGS(RBSAMPLE, "report", "run.rbsample", "-f", "collapsed",
                                             "--pid", test_format("%d", worker)));
    return strstr(report.out, ";Storefront#call;") != NULL;
}

MEASURED_TEST(puma, gives_one_profile_with_every_worker_across_a_restart)
{
    struct puma puma = puma_start(FIXTURE("web/rack.ru"));
    struct child *load = load_start(puma, "/orders/42", "8", "120s");
    struct child *recorder = run_start(puma.master->pid_text, NO_OPTIONS);
    WAIT_UNTIL(has_served(puma.workers[0]) && has_served(puma.workers[1]));
    kill(puma.workers[0], SIGTERM);
    puma.workers[2] = await_worker(puma.master);
    WAIT_UNTIL(has_served(puma.workers[2]));
    struct run run = run_stop(recorder);
    kill(load->pid, SIGINT);

    json_t *threads = json_at(run_firefox(run), "threads");
    expect_contains(json_text_at(json_pick(threads, "pid", puma.master->pid_text), "processName"),
                    "puma");
    for (size_t i = 0; i < ARRAY_COUNT(puma.workers); i++) {
        json_t *track = json_pick(threads, "pid", test_format("%d", puma.workers[i]));
        expect_contains(json_text_at(track, "processName"), "cluster worker");
    }
    expect_percent_over(run_stacks(run, ARGS("--label", "GET /orders/:id")), ";Storefront#call;",
                        95);
    expect_lacks(child_succeed(load).out, "Non-2xx");
}

MEASURED_TEST(rails, shows_each_action_and_blames_the_heavy_one)
{
    struct puma puma = puma_start(FIXTURE("web/rails.ru"));
    struct child *recorder = run_start(puma.master->pid_text, NO_OPTIONS);
    struct child *loads[] = {load_start(puma, "/index", "2", "4s"),
                             load_start(puma, "/upstream", "2", "4s"),
                             load_start(puma, "/report", "2", "4s")};
    for (size_t i = 0; i < ARRAY_COUNT(loads); i++)
        expect_lacks(child_succeed(loads[i]).out, "Non-2xx");
    struct run run = run_stop(recorder);

    json_t *wall = run_table(run, "wall", "label", NO_OPTIONS);
    for (const char *const *action = ARGS("index", "upstream", "report"); *action; action++)
        cr_expect_gt(table_self(wall, test_format("PostsController#%s", *action)), 0);
    json_t *upstream = run_table(run, "wall", "state", ARGS("--label", "PostsController#upstream"));
    expect_over(table_self(upstream, "sleep"), 5 * table_self(upstream, "running"));

    json_t *blame = run_table(run, "gvl-blame", "label", NO_OPTIONS);
    expect_over(table_self(blame, "PostsController#report"), json_number_at(blame, "total") / 2);
    expect_contains(strstr(run.outcome.err, "for the GVL"), "PostsController#report");

    /* The master waits in cluster.rb for the whole run, longer than any action takes. */
    const char *headline = strstr(run.outcome.err, "  method\n");
    cr_assert_not_null(headline, "%s", run.outcome.err);
    headline += strlen("  method\n");
    headline = test_format("%.*s", (int)strcspn(headline, "\n"), headline);
    cr_expect(strstr(headline, "Integer#times") || strstr(headline, "PostsController#report"), "%s",
              run.outcome.err);
    expect_lacks(run.outcome.err, "puma/cluster.rb");
}

static bool has_thread_in(const char *pid, const char *label)
{
    const char *snapshot = command_output(ARGS(RBSAMPLE, "snapshot", "--json", "--pid", pid));
    json_each (process, json_at(json_parse(snapshot), "processes")) {
        if (json_find(json_at(process, "threads"), "label", label))
            return true;
    }
    return false;
}

static void expect_routes(const char *release, const char *name)
{
    struct child *server =
        child_start(ARGS(frameworks_ruby(release), FIXTURE("web/serve.rb"), name));
    const char *url = json_text_at(json_parse(child_wait_line(server, "ready")), "url");
    struct child *recorder = run_start(server->pid_text, NO_OPTIONS);
    child_succeed(client_start(url, "30", ARGS("/orders/%/SECRET7?token=SECRET")));
    client_start(url, "1", ARGS("/stuck"));
    WAIT_UNTIL(has_thread_in(server->pid_text, "GET /stuck"));
    run_wait_for(recorder, ARGS("--label", "GET /stuck"), ";Kernel#sleep;", 10);
    struct run run = run_stop(recorder);

    json_t *requests = run_requests(run, ARGS("--no-idle"));
    json_t *orders = requests_label(requests, "GET /orders/:id/:id");
    expect_near(json_number_at(orders, "count"), 30, 2);
    expect_near(json_number_at(orders, "p50_ms"), 13, 3);
    cr_expect_gt(json_number_at(requests_label(requests, "GET /stuck"), "states/sleep"), 0);
    cr_expect_eq(json_array_size(json_at(requests, "labels")), 2, "%s", json_show(requests));
    json_t *at_work = run_table(run, "wall", "label", ARGS("--no-idle"));
    /* A server's own threads may queue for the GVL while a request holds it. */
    double queued = json_number_at(run_table(run, "gvl-wait", "label", NO_OPTIONS), "total");
    expect_over(table_self(at_work, "GET *"), 0.75 * (json_number_at(at_work, "total") - queued));
    expect_not_recorded(run, "SECRET");
}

MEASURED_TEST_ON(DEBIAN_RELEASES, rack, requests_have_routes_under_puma)
{
    expect_routes(ruby, "puma");
}

MEASURED_TEST_ON(DEBIAN_RELEASES, rack, requests_have_routes_under_unicorn)
{
    expect_routes(ruby, "unicorn");
}

MEASURED_TEST_ON(DEBIAN_RELEASES, rack, requests_have_routes_under_webrick)
{
    expect_routes(ruby, "webrick");
}

/* The median of the shop's own times for paths that begin with this word. */
static double shop_median(const char *word)
{
    const char *script = "times = $<.map(&:split).select { _1[0] == ENV['W'] }.map { _1[1].to_f };"
                         "print times.sort[(times.size - 1) / 2]";
    return strtod(command_output(ARGS("env", test_format("W=%s", word), test_ruby("system"), "-e",
                                      script, "clock.log")),
                  NULL);
}

/* Counting from 1. A ranking compares sampled times, so a place in it is an estimate. */
static double place_of(json_t *rows, const char *name)
{
    double place = 1;
    json_each (row, rows) {
        if (strcmp(json_text_at(row, "name"), name) == 0)
            return place;
        place++;
    }
    return INFINITY;
}

MEASURED_TEST_ON(DEBIAN_RELEASES, shop, has_its_planted_faults_named)
{
    static const char *const endpoints[][2] = {{"orders", "OrdersController#index"},
                                               {"products", "ProductsController#show"},
                                               {"quote", "PricesController#quote"}};
    struct puma puma = puma_start_with(
        ARGS("env", test_format("DATABASE_URL=%s", postgresql_start()), "RUBY_YJIT_ENABLE=1",
             frameworks_ruby(ruby), frameworks_command(ruby, "puma")),
        FIXTURE("shop/config.ru"));
    struct child *recorder = run_start(puma.master->pid_text, NO_OPTIONS);
    /* Each worker has a price book of its own, so one of the two is sure to rebuild it. */
    child_succeed(client_start(
        puma.url, "25", ARGS("/orders", "/products/%", "/quote", "/quote", "/quote", "/quote")));
    struct run run = run_stop(recorder);

    json_t *requests = run_requests(run, NO_OPTIONS);
    cr_expect_eq(json_array_size(json_at(requests, "labels")), 3, "%s", json_show(requests));
    for (size_t i = 0; i < ARRAY_COUNT(endpoints); i++) {
        json_t *label = requests_label(requests, endpoints[i][1]);
        double median = shop_median(endpoints[i][0]);
        expect_near(json_number_at(label, "count"), i == 2 ? 100 : 25, 2);
        expect_near(json_number_at(label, "p50_ms"), median, median / 10 + 1);
    }
    json_t *repeat = json_at(requests, "repeated_queries/0");
    cr_expect_str_eq(json_text_at(repeat, "query"),
                     "SELECT \"customers\".* FROM \"customers\" WHERE "
                     "\"customers\".\"id\" = ? LIMIT ?");
    expect_contains(json_text_at(repeat, "line"), "orders/index.html.erb:2");
    cr_expect_leq(json_number_at(repeat, "at_least"), 40);
    json_t *quote = run_requests(run, ARGS("--label", "PricesController#quote"));
    expect_under(place_of(json_at(quote, "slow_because"), "PriceBook.rebuild"), 2);
    expect_contains(run.outcome.err, "products/_reviews.html.erb:2");
    expect_percent_over(run_stacks(run, ARGS("--label", "Products*")), "#authenticate;", 5);
    expect_not_recorded(run, "unshipped");
}

MEASURED_TEST_ON(DEBIAN_RELEASES, sidekiq, jobs_that_share_perform_have_their_own_rows)
{
    /* Debian's redis-server is this link, in a package that would also start a service. */
    command_output(ARGS("ln", "-s", test_tool("redis-check-rdb"), "redis-server"));
    child_start(ARGS("./redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save", ""));
    WAIT_UNTIL(test_file_exists("redis.sock"));

    struct child *recorder =
        run_launch(NO_OPTIONS, ARGS(frameworks_ruby(ruby), frameworks_command(ruby, "sidekiq"),
                                    "-c", "1", "-r", FIXTURE("web/jobs.rb")));
    json_t *jobs[8];
    for (size_t i = 0; i < ARRAY_COUNT(jobs); i++)
        jobs[i] = json_parse(child_wait_line(recorder, "done"));
    json_t *requests = run_requests(run_finish(recorder), NO_OPTIONS);
    cr_expect_eq(json_array_size(json_at(requests, "labels")), 3, "%s", json_show(requests));
    expect_near(json_number_at(requests_label(requests, "InvoiceJob"), "count"), 4, 0.5);
    for (size_t i = 0; i < ARRAY_COUNT(jobs); i++) {
        double took = json_number_at(jobs[i], "ms");
        expect_near(
            json_number_at(requests_label(requests, json_text_at(jobs[i], "name")), "p50_ms"), took,
            took / 5);
    }
}
