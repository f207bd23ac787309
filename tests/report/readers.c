/* Each format, opened in a reader that is not ours. The numbers are in profile/sample.h. */
#include "report/report_test.h"
#include "support/firefox.h"

Test(collapsed, counts_intervals_and_merges_lines)
{
    const struct collapsed *wall = collapsed_parse(REPORT("-f", "collapsed"));
    cr_expect_eq(wall->total, SAMPLE_WALL_MS);
    cr_expect_eq(collapsed_count(wall, "^;<main>;Shop#checkout;Zlib.deflate;deflate;$"), 40);
    cr_expect_eq(collapsed_count(wall, "^;<main>;Odd#<=>: [^;]*;$"), 10);
    cr_expect_eq(collapsed_count(wall, ";Set#add;\\(waiting for GVL\\);$"), 30);
    const struct collapsed *cpu = collapsed_parse(REPORT("-f", "collapsed", "--measure", "cpu"));
    cr_expect_eq(cpu->total, SAMPLE_CPU_MS);
    cr_expect_eq(collapsed_count(cpu, "Set#add"), 25);
}

Test(collapsed, many_small_costs_are_not_rounded_away)
{
    struct draft draft = draft_open("small.rbsample", SAMPLE_START);
    for (int i = 0; i < 100; i++) {
        stack_id stack = draft_call(&draft, 0, test_format("m%d", i), "a.rb", 1);
        draft_spans(&draft, 1, (struct profile_span){.cpu = 300 * MICROSECOND, .stack = stack});
    }
    const char *text = command_output(
        ARGS(RBSAMPLE, "report", draft_finish(&draft), "-f", "collapsed", "--measure", "cpu"));
    cr_expect_eq(collapsed_parse(text)->total, 30);
}

static const char *pprof(const char *const *args)
{
    const char *cache = test_format("GOCACHE=%s", test_path("go"));
    return command_output(args_join(ARGS("env", cache, test_tool("go"), "tool", "pprof"), args));
}

Test(pprof, go_reads_every_measure_and_tag)
{
    REPORT("-o", "a.pb.gz");
    const char *wall = pprof(ARGS("-top", "a.pb.gz"));
    expect_contains(wall, "of 740ms total");
    expect_contains(line_with(wall, "Tree#walk"), "30ms 4.05% 95.95% 30ms");
    expect_contains(line_with(wall, " <main>"), " 500ms ");
    expect_contains(line_with(wall, SAMPLE_ODD_NAME), "10ms ");
    const char *cpu = pprof(ARGS("-top", "-lines", "-sample_index=cpu", "a.pb.gz"));
    expect_contains(line_with(cpu, "Shop#total /srv/shop/shop.rb:3"), "100ms 44.44%");
    expect_contains(pprof(ARGS("-top", "-sample_index=gvl_blame", "a.pb.gz")), "of 30ms total");
    const char *tags = pprof(ARGS("-tags", "a.pb.gz"));
    expect_contains(line_with(tags, ": worker"), "240.0ms");
    expect_contains(line_with(tags, ": GET /cart"), "140.0ms");
}

Test(pprof, one_measure_gives_the_types_that_servers_expect)
{
    REPORT("-o", "a.pprof", "--measure", "cpu");
    const char *raw = pprof(ARGS("-raw", "a.pprof"));
    expect_contains(raw, "PeriodType: cpu nanoseconds\nPeriod: 1000000\n");
    cr_expect_str_eq(line_with(raw, "samples/count"), "samples/count cpu/nanoseconds[dflt]");
    REPORT("-o", "empty.pprof", "--thread", "nobody");
    expect_contains(pprof(ARGS("-raw", "empty.pprof")), "Period: 1000000");
}

Test(speedscope, fits_its_schema)
{
    const char *schema =
        test_cached("tools/lib/node_modules/speedscope/dist/release/file-format-schema.json");
    REPORT("-o", "a.speedscope.json");
    command_output(ARGS(test_tool("jsonschema"), "-i", "a.speedscope.json", schema));
    json_t *file = json_parse_file("a.speedscope.json");
    json_t *worker = json_pick(json_at(file, "profiles"), "name", "worker*");
    cr_expect_eq(json_number_at(worker, "endValue"), 240);
    cr_expect_str_eq(json_show(json_at(worker, "weights")), json_show(json_parse("[160,30,50]")));
    const char *leaf = test_format("shared/frames/%.0f", json_number_at(worker, "samples/2/1"));
    cr_expect_str_eq(json_text_at(json_at(file, leaf), "name"), "Set#add");
    leaf = test_format("shared/frames/%.0f", json_number_at(worker, "samples/1/2"));
    cr_expect_str_eq(json_text_at(json_at(file, leaf), "name"), "(waiting for GVL)");
}

Test(callgrind, annotate_reads_self_and_inclusive_costs)
{
    REPORT("-o", "a.callgrind");
    const char *const *tool =
        ARGS(test_tool("callgrind_annotate"), "--auto=no", "--threshold=100", "a.callgrind");
    const char *self = command_output(tool);
    expect_contains(line_with(self, "PROGRAM TOTALS"), "740 (100.0%)");
    expect_contains(line_with(self, "Shop#total"), "100 (13.51%)");
    expect_contains(line_with(self, SAMPLE_ODD_NAME), "10 ( 1.35%)");
    expect_contains(line_with(self, "(waiting for GVL)"), "30 ( 4.05%)");
    const char *total = command_output(args_join(tool, ARGS("--inclusive=yes")));
    expect_contains(line_with(total, "Shop#checkout"), "160 (21.62%)");
    expect_contains(line_with(total, "Tree#walk"), "30 ( 4.05%)");
}

/* KCachegrind would add the two together, and show more than 100%. */
Test(callgrind, functions_of_one_name_in_two_files_have_two_numbers)
{
    struct draft draft = draft_open("twice.rbsample", SAMPLE_START);
    stack_id outer = draft_call(&draft, 0, "Kernel#require", "/one.rb", 1);
    draft_spans(
        &draft, 5,
        (struct profile_span){.stack = draft_call(&draft, outer, "Kernel#require", "/two.rb", -3)});
    const char *text =
        command_output(ARGS(RBSAMPLE, "report", draft_finish(&draft), "-f", "callgrind"));
    expect_contains(text, "\nfn=(1) Kernel#require\n");
    expect_contains(text, "\ncfn=(2) Kernel#require\n");
    expect_contains(text, "\nfn=(2)\n0 5\n");
}

Test(stackprof, its_command_reads_frames_edges_and_stacks)
{
    REPORT("-o", "a.stackprof.json");
    const char *const *tool = ARGS(test_tool("stackprof"), "a.stackprof.json");
    const char *text = command_output(args_join(tool, ARGS("--text")));
    expect_contains(text, "Samples: 740 ");
    expect_contains(text, "GC: 20 ");
    expect_contains(line_with(text, "Tree#walk"), "30 (4.1%) 30 (4.1%)");
    const char *method = command_output(args_join(tool, ARGS("--method", "checkout")));
    expect_contains(line_with(method, "Shop#total"), "100 ( 62.5%)");
    expect_contains(command_output(args_join(tool, ARGS("--stackcollapse"))),
                    "<main>;Shop#checkout;Zlib.deflate;deflate 40\n");
}

/* A node as Graphviz drew it. */
static json_t *node_called(json_t *graph, const char *name)
{
    json_each (node, json_at(graph, "objects")) {
        if (strcmp(json_text_at(json_pick(json_at(node, "_ldraw_"), "op", "T"), "text"), name) == 0)
            return node;
    }
    test_fail("no node is called %s", name);
}

Test(dot, graphviz_draws_the_calls)
{
    REPORT("-o", "a.dot");
    json_t *graph = json_parse(command_output(ARGS(test_tool("dot"), "-Tjson", "a.dot")));
    expect_contains(json_text_at(node_called(graph, SAMPLE_ODD_NAME), "label"), "self 10 ms");
    json_t *checkout = node_called(graph, "Shop#checkout");
    expect_contains(json_text_at(checkout, "label"), "total 160 ms (21.6%)");
    json_t *edge = json_pick(json_at(graph, "edges"), "label", "100 ms");
    cr_expect_eq(json_number_at(edge, "tail"), json_number_at(checkout, "_gvid"));
    cr_expect_eq(json_number_at(edge, "head"),
                 json_number_at(node_called(graph, "Shop#total"), "_gvid"));
}

Test(trace, profiler_cli_reads_states_and_labels)
{
    REPORT("-o", "a.trace.json");
    firefox_cli_load("a.trace.json");
    json_t *slices = json_at(firefox_cli(ARGS("thread", "markers", "--list")), "flatMarkers");
    cr_expect_eq(json_array_size(slices), 6);
    cr_expect_eq(json_number_at(json_pick(slices, "name", "GET /cart"), "duration"), 140);
    json_t *sleep = json_pick(slices, "name", "sleep");
    cr_expect_eq(json_number_at(sleep, "start"), 190);
    cr_expect_eq(json_number_at(sleep, "duration"), 300);
}

Test(markdown, names_stay_text)
{
    const char *page = REPORT("-f", "markdown", "--by", "method");
    expect_contains(page, "| 44.4% | 100 ms | 44.4% | 100 ms | Shop#total ");
    expect_contains(page, "| Odd#&lt;=&gt;; \"é\" \\\\ \\|&lt;script&gt; ");
    expect_lacks(page, "<");
}
