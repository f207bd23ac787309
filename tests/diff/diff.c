/* The verdicts of `diff`, and the methods that it blames, on made-up runs. */
#include "rbsample/diff/diff.h"
#include "runs.h"

#include <fcntl.h>

#define THREE(a, b, c)                                                   \
    WORK({"<main>;Shop#a;Shop#work", a}, {"<main>;Shop#b;Shop#work", b}, \
         {"<main>;Shop#c;Shop#work", c})
#define OTHER                    \
    {                            \
        "<main>;Shop#other", 200 \
    }

static void expect_first(json_t *result, const char *name)
{
    cr_expect_str_eq(json_text_at(result, "rows/0/name"), name, "%s", json_show(result));
    cr_expect_str_eq(json_text_at(result, "rows/0/finding"), "regression");
}

static json_t *row_named(json_t *result, const char *name)
{
    return json_pick(json_at(result, "rows"), "name", name);
}

Test(diff, noise_alone_is_seldom_a_regression)
{
    int statuses[4] = {0};
    for (unsigned short seed = 0; seed < 20; seed++) {
        runs_write((struct runs){THREE(100, 100, 100), THREE(100, 100, 100), .machine_noise = 0.08,
                                 .seed = seed});
        statuses[command_run(ARGS(RBSAMPLE, "diff", "base", "new", "--fail-over", "10")).status %
                 4]++;
    }
    cr_expect_geq(statuses[0], 16);
    cr_expect_leq(statuses[1], 1);
    cr_expect_eq(statuses[2], 0);
}

Test(diff, names_the_slower_of_three_methods_that_share_a_helper)
{
    json_t *result = runs_expect(
        (struct runs){THREE(100, 100, 100), THREE(100, 115, 100), .machine_noise = 0.08},
        "regression");
    expect_first(result, "Shop#b");
    cr_expect_float_eq(json_number_at(result, "rows/0/change_percent"), 15, 2);
    cr_expect_float_eq(json_number_at(result, "rows/0/interval_percent/0"), 14, 2);
    cr_expect_float_eq(json_number_at(result, "rows/0/interval_percent/1"), 16, 2);
    cr_expect_float_eq(json_number_at(result, "rows/0/base_ms"), 100, 6);
    cr_expect_float_eq(json_number_at(result, "rows/0/new_ms"), 115, 6);
    cr_expect_float_eq(json_number_at(result, "total/base_ms"), 300, 18);
    cr_expect_float_eq(json_number_at(row_named(result, "Shop#a"), "change_percent"), 0, 2);
    cr_expect_str_eq(json_text_at(result, "rows/0/path"), "/pull/shop.rb");
    cr_expect_eq(json_number_at(result, "rows/0/line"), 14);
}

Test(diff, names_the_helper_when_it_slowed_for_every_caller)
{
    struct runs runs = {WORK({"<main>;Shop#a;Shop#work", 50}, {"<main>;Shop#b;Shop#work", 50},
                             {"<main>;Shop#a", 40}, OTHER),
                        .new = WORK({"<main>;Shop#a;Shop#work", 75},
                                    {"<main>;Shop#b;Shop#work", 75}, {"<main>;Shop#a", 40}, OTHER)};
    expect_first(runs_expect(runs, "regression"), "Shop#work");
}

Test(diff, callers_of_one_slow_method_do_not_crowd_out_another)
{
    const char *deep = "<main>;Shop#outer;Shop#inner;Shop#a";
    const struct work outer = {"<main>;Shop#outer", 20};
    const struct work inner = {"<main>;Shop#outer;Shop#inner", 20};
    struct runs runs = {WORK({deep, 50}, outer, inner, {"<main>;Shop#b", 50}, OTHER),
                        .new = WORK({deep, 150}, outer, inner, {"<main>;Shop#b", 65}, OTHER)};
    json_t *result = runs_expect(runs, "regression");
    expect_first(result, "Shop#a");
    cr_expect_str_eq(json_text_at(result, "rows/1/name"), "Shop#b");
    cr_expect_str_eq(json_text_at(row_named(result, "Shop#outer"), "mostly_in"), "Shop#inner");
    expect_lacks(command_output(ARGS(RBSAMPLE, "diff", "base", "new")), "Shop#outer");
}

/* As in a walk over a syntax tree, where the largest call of each visitor is to another one. */
Test(diff, recursive_callers_do_not_crowd_the_page_either)
{
    const char *stacks[] = {
        "<main>;Gem#left;Gem#right;Gem#left;Gem#visit;Shop#a",
        "<main>;Gem#right;Gem#left;Gem#right;Gem#visit;Shop#a",
        "<main>;Gem#left;Gem#right;Gem#left;Gem#right;Gem#left;Gem#check;Shop#a"};
    const struct work left = {"<main>;Gem#left", 40};
    const struct work right = {"<main>;Gem#right", 40};
    struct runs runs = {
        WORK({stacks[0], 2}, {stacks[1], 2}, {stacks[2], 2}, left, right, OTHER),
        .new = WORK({stacks[0], 50}, {stacks[1], 50}, {stacks[2], 50}, left, right, OTHER)};
    expect_first(runs_expect(runs, "regression"), "Shop#a");
    const char *page = command_output(ARGS(RBSAMPLE, "diff", "base", "new"));
    expect_lacks(page, "Gem#left");
    expect_lacks(page, "Gem#right");
    expect_contains(page, "x to 2");
}

/* `compare` adds the runs of a pair in either order. */
Test(diff, places_a_method_in_the_new_code_whichever_side_comes_last)
{
    runs_write((struct runs){THREE(100, 100, 100), .new = THREE(100, 100, 100), .count = 1});
    struct error error;
    SCOPED(diff_free_scoped) struct diff *diff = diff_new();
    const char *paths[SIDE_COUNT] = {test_path("base/0.rbsample"), test_path("new/0.rbsample")};
    const enum diff_side order[] = {SIDE_NEW, SIDE_BASE};
    for (size_t i = 0; i < ARRAY_COUNT(order); i++) {
        SCOPED(profile_free_scoped)
        struct profile *run = profile_load(&paths[order[i]], 1, NULL, &error);
        cr_assert(run && diff_add(diff, order[i], run));
    }
    diff_judge(diff, 0.1);
    SCOPED_FD int fd = open(test_file_write("diff.json", ""), O_WRONLY | O_CLOEXEC);
    cr_assert(
        diff_write(diff, &(struct diff_options){.format = DIFF_JSON}, fd, "diff.json", &error));
    json_t *result = json_parse(test_file_read("diff.json"));
    cr_expect_str_eq(json_text_at(row_named(result, "Shop#a"), "path"), "/pull/shop.rb");
}

Test(diff, catches_a_uniform_slowdown)
{
    json_t *result =
        runs_expect((struct runs){THREE(100, 100, 100), .new = THREE(125, 125, 125)}, "regression");
    cr_expect_float_eq(json_number_at(result, "total/change_percent"), 25, 4);
    cr_expect_float_eq(json_number_at(row_named(result, "Shop#c"), "change_percent"), 25, 4);
}

Test(diff, a_speed_up_does_not_make_the_rest_slower)
{
    runs_expect((struct runs){THREE(100, 100, 100), .new = THREE(100, 40, 100)}, "pass");
    runs_expect((struct runs){THREE(100, 100, 100), .new = THREE(80, 100, 80)}, "pass");
}

Test(diff, a_speed_up_does_not_hide_a_slowdown)
{
    struct runs runs = {THREE(100, 100, 100), .new = THREE(70, 100, 130)};
    expect_first(runs_expect(runs, "regression"), "Shop#c");
}

Test(diff, a_sure_change_under_the_threshold_passes)
{
    runs_expect((struct runs){THREE(100, 100, 100), .new = THREE(100, 106, 100)}, "pass");
}

Test(diff, the_runs_that_it_asks_for_settle_it)
{
    struct runs runs = {THREE(100, 100, 100), THREE(100, 100, 100), .count = 5,
                        .machine_noise = 0.2};
    runs.count = (unsigned)json_number_at(runs_expect(runs, "inconclusive"), "runs_needed");
    cr_expect_gt(runs.count, 5);
    runs_expect(runs, "pass");
}

Test(diff, one_run_a_side_is_never_a_verdict)
{
    runs_expect((struct runs){THREE(100, 100, 100), THREE(50, 50, 50), .count = 1}, "inconclusive");
    json_t *result = runs_expect(
        (struct runs){THREE(100, 100, 100), THREE(100, 100, 300), .count = 1}, "inconclusive");
    cr_expect_str_eq(json_text_at(result, "rows/0/name"), "Shop#c");
    cr_expect_float_eq(json_number_at(result, "rows/0/change_percent"), 200, 50);
    cr_expect(json_is_null(json_object_get(json_at(result, "total"), "interval_percent")));
}

Test(diff, pairs_cancel_the_drift_that_unpaired_runs_suffer)
{
    struct runs runs = {THREE(100, 100, 100), THREE(100, 100, 100), .drift = 0.5};
    cr_expect(json_is_true(json_at(runs_expect(runs, "pass"), "paired")));
    runs.unpaired = true;
    cr_expect(json_is_false(json_at(runs_expect(runs, "inconclusive"), "paired")));
    runs = (struct runs){THREE(100, 100, 100), THREE(120, 100, 100), .unpaired = true};
    expect_first(runs_expect(runs, "regression"), "Shop#a");
}

Test(diff, a_small_method_does_not_hold_up_a_pass)
{
    struct runs runs = {WORK({"<main>;Shop#small", 10}, OTHER),
                        .new = WORK({"<main>;Shop#small", 10.95}, OTHER)};
    cr_expect_str_eq(json_text_at(row_named(runs_expect(runs, "pass"), "Shop#small"), "finding"),
                     "small");
}

Test(diff, charges_added_time_to_the_ruby_caller)
{
    const char *const callees[] = {"String#gsub", "(garbage collection)", "Shop#extra",
                                   "Gem#parse"};
    for (size_t i = 0; i < ARRAY_COUNT(callees); i++) {
        const char *added = test_format("<main>;Shop#a;block in Shop#a;%s", callees[i]);
        const struct work parsing = {"<main>;Shop#other;Gem#parse", 20};
        struct runs runs = {WORK({"<main>;Shop#a", 100}, parsing, OTHER),
                            .new = WORK({"<main>;Shop#a", 100}, {added, 40}, parsing, OTHER)};
        json_t *result = runs_expect(runs, "regression");
        expect_first(result, "Shop#a");
        cr_expect_str_eq(json_text_at(result, "rows/0/mostly_in"), callees[i]);
    }
}

Test(diff, names_a_callback_that_was_too_quick_to_be_seen)
{
    struct runs runs = {WORK({"<main>;Gem#run", 300}),
                        .new = WORK({"<main>;Gem#run", 300}, {"<main>;Gem#run;Shop#hook", 20})};
    json_t *result = runs_expect(runs, "regression");
    expect_first(result, "Shop#hook");
    cr_expect(json_is_null(json_object_get(json_at(result, "rows/0"), "change_percent")));
}

Test(diff, time_that_only_moved_is_no_regression)
{
    const char *const moves[][2] = {
        {"<main>;Shop#a", "<main>;Shop#a;Shop#extracted"},
        {"<main>;Shop#a;Shop#inlined", "<main>;Shop#a"},
        {"<main>;Shop#a;Shop#slow", "<main>;Shop#a;Shop#other"},
        {"<main>;Gem#run;Shop#old_name", "<main>;Gem#run;Shop#new_name"},
        {"<main>;Shop#a;(garbage collection)", "<main>;Shop#other;(garbage collection)"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(moves); i++) {
        runs_expect(
            (struct runs){WORK({moves[i][0], 100}, OTHER), .new = WORK({moves[i][1], 100}, OTHER)},
            "pass");
    }
}

Test(diff, follows_a_method_through_versions_renamed_callers_and_template_names)
{
    const char *const stacks[][3] = {
        {"<main>;Gem#parse", "<main>;Gem#parse", "Gem#parse"},
        {"<main>;Shop#old_name;Shop#a", "<main>;Shop#new_name;Shop#a", "Shop#a"},
        {"<main>;_cart_html_erb__123_4560", "<main>;_cart_html_erb___98_7720", "_cart_html_erb"},
        {"<main>;Shop#a;Gem#each;Shop#a;Shop#a", "<main>;Shop#a;Gem#each;Shop#a", "Shop#a"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(stacks); i++) {
        struct runs runs = {WORK({stacks[i][0], 100}, OTHER),
                            .new = WORK({stacks[i][1], 120}, OTHER)};
        json_t *result = runs_expect(runs, "regression");
        expect_first(result, stacks[i][2]);
        cr_expect_float_eq(json_number_at(result, "rows/0/change_percent"), 20, 3);
        cr_expect_float_eq(json_number_at(result, "rows/0/base_ms"), 100, 4);
    }
}
