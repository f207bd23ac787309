/* The flame graph: its page in browsers, and its picture in libxml2. */
#include "diff/runs.h"
#include "profile/sample.h"
#include "support/browser.h"
#include "support/harness.h"

/* As in pages/graph.js. */
#define MARKUP "</script><script>document.title=\"run\"</script><!--<img src=x>"
#define BOX(name) "//*[*[1][starts-with(., '" name "\n')]]"

static const char *write_markup(const char *method)
{
    struct draft draft = draft_open("markup.rbsample", SAMPLE_START);
    profile_writer_process_title(draft.writer, draft.process, "title " MARKUP);
    draft.thread = profile_writer_thread(draft.writer, draft.process, 2, 101, false, SAMPLE_START);
    profile_writer_thread_name(draft.writer, draft.thread, SAMPLE_START, "thread " MARKUP);
    stack_id stack = draft_call(&draft, 0, method, "/file " MARKUP, 5);
    draft_spans(&draft, 3,
                (struct profile_span){
                    .stack = stack, .label = profile_writer_string(draft.writer, "label " MARKUP)});
    return draft_finish(&draft);
}

static const char *write_recursion(const char *name, unsigned depth)
{
    struct draft draft = draft_open(name, SAMPLE_START);
    stack_id stack = 0;
    for (unsigned i = 0; i < depth; i++)
        stack = draft_call(&draft, stack, test_format("Deep#call%u", i), "/again.rb", 2);
    draft_spans(&draft, depth > 0, (struct profile_span){.stack = stack});
    return draft_finish(&draft);
}

#define PUMA "/gems/puma-6.0.0/lib/puma.rb"

/*
 * Two threads of a pool, for 1 s. One serves `GET /cart` twice, each with 50 ms of Discount#apply
 * and 50 of Array#each. The other serves `POST /orders`: 40 ms of Discount#apply, and two queries
 * of 80.
 */
static const char *write_server(void)
{
    struct draft draft = draft_open("server.rbsample", SAMPLE_START);
    const char *apply = "Shop::Pricing::Rules::Discount#apply";
    stack_id pool = draft_call(&draft, 0, "Puma::ThreadPool#spawn_thread", PUMA, 1);
    stack_id server = draft_call(&draft, pool, "Puma::Server#process_client", PUMA, 2);
    for (uint32_t serial = 2; serial < 4; serial++) {
        draft.time = SAMPLE_START;
        draft.thread = profile_writer_thread(draft.writer, draft.process, serial, 100 + (int)serial,
                                             false, draft.time);
        profile_writer_thread_name(draft.writer, draft.thread, draft.time,
                                   test_format("pool %u", serial));
        bool is_cart = serial == 2;
        stack_id action =
            draft_call(&draft, server, is_cart ? "Cart#show" : "Order#create", "/shop/app.rb", 3);
        stack_id query = draft_call(&draft, action, "Db#exec", "/gems/db-1.0.0/lib/db.rb", 5);
        for (uint32_t half = 1; half <= 2; half++) {
            struct profile_span span = {
                .stack = draft_call(&draft, action, apply, "/shop/discount.rb", 4),
                .label =
                    profile_writer_string(draft.writer, is_cart ? "GET /cart" : "POST /orders"),
                .request = is_cart ? half : 1,
            };
            draft_spans(&draft, is_cart ? 50 : 20, span);
            span.stack = is_cart ? draft_call_c(&draft, action, "Array#each")
                                 : draft_call_c(&draft, query, "IO#wait_readable");
            span.query = is_cart ? 0 : profile_writer_string(draft.writer, "SELECT ?");
            span.query_call = is_cart ? 0 : half;
            draft_spans(&draft, is_cart ? 50 : 80, span);
        }
        draft_spans(&draft, 800,
                    (struct profile_span){.stack = draft_call_c(&draft, pool, "Thread::Queue#pop"),
                                          .state = STATE_WAIT});
    }
    return draft_finish(&draft);
}

static void convert(const char *recording, const char *output)
{
    command_output(ARGS(RBSAMPLE, "report", recording, "-o", output));
}

static const char *svg_text(const char *path)
{
    return command_output(
        ARGS(test_tool("xmllint"), "--xpath", test_format("string(%s)", path), "graph.svg"));
}

static double svg_number(const char *path)
{
    return strtod(svg_text(path), NULL);
}

/* One test, since starting the browser is most of the cost. */
static void drive_pages(const char *browser)
{
    convert(sample_write("shop.rbsample", 0), "shop.html");
    convert(write_markup("method " MARKUP), "markup.html");
    convert(write_recursion("empty.rbsample", 0), "empty.html");
    convert(write_recursion("deep.rbsample", 7000), "deep.html");
    convert(write_server(), "server.html");
    struct run rules = run_ruby("system", NO_OPTIONS, ARGS(FIXTURE("rules.rb")));
    command_output(ARGS(RBSAMPLE, "report", rules.recording, "--measure=cpu", "-o", "rules.html"));
    runs_write((struct runs){
        WORK({"<main>;Shop#slow", 100}, {"<main>;Shop#quick", 100}, {"<main>;Shop#same", 200}),
        .new =
            WORK({"<main>;Shop#slow", 130}, {"<main>;Shop#quick", 50}, {"<main>;Shop#same", 200})});
    command_output(ARGS(RBSAMPLE, "diff", "base", "new", "-o", "change.html"));
    test_file_write("change.txt", command_output(ARGS(RBSAMPLE, "diff", "base", "new")));
    browser_run(browser, "report/pages/all.js", ARGS(json_text_at(run_truth(rules), "slowest")),
                25);
}

TEST_IN_BROWSERS(flamegraph, drive_pages)

Test(flamegraph, svg_boxes_are_as_wide_as_their_time)
{
    convert(sample_write("shop.rbsample", 0), "graph.svg");
    double millisecond = svg_number(BOX("all") "/*/@width") / SAMPLE_WALL_MS;
    cr_expect_float_eq(svg_number(BOX("Shop#checkout") "/*/@width") / millisecond, 160, 0.5);
    cr_expect_float_eq(svg_number(BOX("Shop#total") "/*/@width") / millisecond, 100, 0.5);
    /* By name, "(garbage collection)" and its 20 ms come first. */
    double offset =
        svg_number(BOX("Shop#total") "/*/@x") - svg_number(BOX("Shop#checkout") "/*/@x");
    cr_expect_float_eq(offset / millisecond, 20, 0.5);
    cr_expect_lt(svg_number(BOX("Shop#total") "/*/@y"), svg_number(BOX("Shop#checkout") "/*/@y"));
    expect_contains(svg_text(BOX("Shop#checkout")), "160 ms, 21.6%\n/srv/shop/shop.rb:6");

    command_output(ARGS(RBSAMPLE, "report", "shop.rbsample", "--measure=cpu", "-o", "graph.svg"));
    expect_contains(svg_text(BOX("all")), "225 ms");
}

Test(flamegraph, svg_keeps_names_as_text)
{
    convert(write_markup(MARKUP " ]]> &amp; \xef\xbf\xbf caf\xe9"), "graph.svg");
    expect_contains(svg_text("/"), MARKUP " ]]> &amp; \xef\xbf\xbd café");
    expect_lacks(test_file_read("graph.svg"), "<script");
}

static const char *caption_of(const char *name, unsigned of_1200)
{
    struct draft draft = draft_open("narrow.rbsample", SAMPLE_START);
    draft_spans(&draft, of_1200,
                (struct profile_span){.stack = draft_call(&draft, 0, name, "/a.rb", 1)});
    draft_spans(&draft, 1200 - of_1200, (struct profile_span){0});
    convert(draft_finish(&draft), "graph.svg");
    const char *text = svg_text(test_format("//*[*[1][starts-with(., '%s')]]/*[3]", name));
    return test_format("%.*s", (int)strcspn(text, "\n"), text);
}

/* A pixel is a millisecond here, and a column 7.3 of them. */
Test(flamegraph, svg_captions_keep_the_method_and_stay_in_their_boxes)
{
    cr_expect_str_eq(caption_of("Shop::Pricing::Discount#apply", 120), "Discount#apply");
    cr_expect_str_eq(caption_of("block in Shop::Pricing::Discount#apply", 70), "{#apply}");
    cr_expect_str_eq(caption_of("<top (required)> of shop/cart.rb", 70), "cart.rb");
    cr_expect_str_eq(caption_of("Order#合計金額を計算する", 81), "#合計金額…");
}

Test(flamegraph, svg_of_no_samples_is_valid)
{
    convert(write_recursion("empty.rbsample", 0), "graph.svg");
    expect_contains(svg_text("/"), "Wall time, 0 ms");
}
