/* The names that are derived from Ruby's labels when a recording is read. */
#include "profile/sample.h"
#include "rbsample/profile/views/ranking.h"
#include "support/support.h"

struct code {
    const char *label;
    const char *path; /* within the checkout, unless it is absolute */
    line_number line;
    const char *name;
};

static const struct code codes[] = {
    {"_app_views_orders_index_html_erb___7728_7080", "app/views/orders/index.html.erb", 0,
     "orders/index.html.erb"},
    {"_app_views_orders_index_html_erb__91_7100", "app/views/orders/index.html.erb", 0,
     "orders/index.html.erb"},
    {"_app_views_users_index_html_erb__5_20", "app/views/users/index.html.erb", 0,
     "users/index.html.erb"},
    {"block (2 levels) in _app_views_users_index_html_erb__5_20", "app/views/users/index.html.erb",
     4, "block (2 levels) in users/index.html.erb"},
    {"Tilt::TopLevel#__tilt_960", "views/home.erb", -4, "home.erb"},
    {"Matrix#cell__1_2", "matrix.rb", 3, "Matrix#cell__1_2"},
    {"<top (required)>", "config/routes.rb", 0, "<top (required)> of routes.rb"},
    {"<top (required)>", "orders/util.rb", 0, "<top (required)> of orders/util.rb"},
    {"<top (required)>", "users/util.rb", 0, "<top (required)> of users/util.rb"},
    {"<top (required)>", "/var/gems/rack-3.1.0/lib/rack/utils.rb", 0,
     "<top (required)> of rack/utils.rb"},
    {"<module:Shop>", "order.rb", 1, "<module:Shop> of order.rb"},
    {"block in <class:OrderTest>", "order_test.rb", 4,
     "block in <class:OrderTest> at order_test.rb:4"},
    {"block in <class:OrderTest>", "order_test.rb", 9,
     "block in <class:OrderTest> at order_test.rb:9"},
    {"<main>", "run.rb", 0, "<main>"},
    {"block in <main>", "run.rb", 2, "block in <main> at run.rb:2"},
    {"block in <main>", "run.rb", 5, "block in <main> at run.rb:5"},
    {"call", "one.rb", 2, "call at one.rb:2"},
    {"call", "other.rb", 2, "call at other.rb:2"},
    {"lonely", "one.rb", 7, "lonely"},
    {"block in Order#total", "order.rb", 7, "block in Order#total"},
};

static const char *write_checkout(const char *name, nanoseconds start)
{
    struct draft draft = draft_open(test_format("%s.rbsample", name), start);
    for (const struct code *code = codes; code < codes + ARRAY_COUNT(codes); code++) {
        struct profile_func_description func = {
            .kind = FUNC_RUBY,
            .name = code->label,
            .path = *code->path == '/' ? code->path : test_format("/srv/%s/%s", name, code->path),
            .line = code->line,
        };
        frame_id frame = profile_writer_frame(
            draft.writer, profile_writer_func(draft.writer, &func), code->line, false);
        draft_spans(&draft, 1,
                    (struct profile_span){.stack = profile_writer_stack(draft.writer, 0, frame)});
    }
    return draft_finish(&draft);
}

static struct profile *load_two_checkouts(void)
{
    const char *paths[] = {write_checkout("old", SAMPLE_START),
                           write_checkout("new", SAMPLE_START + SECOND)};
    struct error error;
    struct profile *profile = profile_load(paths, 2, NULL, &error);
    cr_assert_not_null(profile, "%s", error.cause);
    return profile;
}

Test(naming, gives_each_piece_of_code_one_row_in_every_checkout)
{
    SCOPED(profile_free_scoped) struct profile *profile = load_two_checkouts();
    SCOPED(profile_ranking_free)
    struct profile_ranking ranking = profile_ranking_of(profile, MEASURE_WALL, KEY_METHOD);
    cr_expect_eq(ranking.rows.count, ARRAY_COUNT(codes) - 1);
    for (const struct code *code = codes; code < codes + ARRAY_COUNT(codes); code++) {
        size_t rows = 0;
        vec_each (row, &ranking.rows)
            rows += strcmp(row->name, code->name) == 0;
        cr_expect_eq(rows, 1, "%s", code->name);
    }
}

static uint64_t milliseconds_of(const struct profile_tree *tree, const char *name)
{
    SCOPED(profile_method_free) struct profile_method method = profile_method_of(tree, name);
    return method.cost.total / MILLISECOND;
}

Test(naming, finds_a_method_by_its_label_too)
{
    SCOPED(profile_free_scoped) struct profile *profile = load_two_checkouts();
    SCOPED(profile_tree_free)
    struct profile_tree tree = profile_tree_of(profile, MEASURE_WALL, NULL);
    cr_expect_eq(milliseconds_of(&tree, "orders/index.html.erb"), 4);
    cr_expect_eq(milliseconds_of(&tree, "_app_views_orders_index_html_erb__91_7100"), 4);
    cr_expect_eq(milliseconds_of(&tree, "<top (required)>"), 8);
    cr_expect_eq(milliseconds_of(&tree, "block in <class:OrderTest> at order_test.rb:9"), 2);
}
