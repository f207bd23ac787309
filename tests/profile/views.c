/* Loading, filtering and merging, seen through the views. */
#include "profile/sample.h"
#include "rbsample/profile/views/ranking.h"
#include "rbsample/profile/views/timeline.h"
#include "support/support.h"

#define SCOPED_PROFILE SCOPED(profile_free_scoped) struct profile *

static const char *show(const struct profile_ranking *ranking)
{
    const char *text = "";
    vec_each (row, &ranking->rows)
        text = test_format("%s%s%s=%g/%g", text, *text ? " " : "", row->name,
                           (double)row->cost.self / 1e6, (double)row->cost.total / 1e6);
    return text;
}

/* "name=self/total ...", in milliseconds. */
static const char *ranked(const struct profile *profile, enum profile_measure measure,
                          enum profile_key key)
{
    SCOPED(profile_ranking_free)
    struct profile_ranking ranking = profile_ranking_of(profile, measure, key);
    return show(&ranking);
}

static const char *filtered(struct profile_filter filter, enum profile_measure measure,
                            enum profile_key key)
{
    SCOPED_PROFILE profile = sample_load(sample_write("a.rbsample", 0), &filter);
    return ranked(profile, measure, key);
}

static const char *unfiltered(enum profile_measure measure, enum profile_key key)
{
    return filtered((struct profile_filter){0}, measure, key);
}

static void expect_rows(const char *actual, const char *expected)
{
    cr_expect_str_eq(actual, expected, "got %s\nnot %s", actual, expected);
}

Test(views, methods_count_recursion_once)
{
    expect_rows(unfiltered(MEASURE_CPU, KEY_METHOD),
                "Shop#total=100/100 deflate=40/40 Tree#walk=30/30 Set#add=25/25 "
                "(garbage collection)=20/20 " SAMPLE_ODD_NAME "=10/10 <main>=0/200 "
                "Shop#checkout=0/160 Zlib.deflate=0/40 block in <main>=0/25");
}

Test(views, every_measure)
{
    expect_rows(unfiltered(MEASURE_WALL, KEY_STATE), "sleep=300/300 running=190/190 io=160/160 "
                                                     "native=40/40 gvl-wait=30/30 gc=20/20");
    expect_rows(unfiltered(MEASURE_GVL_WAIT, KEY_THREAD), "worker=30/30");
    expect_rows(unfiltered(MEASURE_GVL_BLAME, KEY_METHOD), "Tree#walk=30/30 <main>=0/30");
    expect_rows(unfiltered(MEASURE_GC, KEY_RUBY_CODE), "Shop#checkout=20/20 <main>=0/20");
}

Test(views, every_key)
{
    expect_contains(unfiltered(MEASURE_CPU, KEY_LINE),
                    "/srv/shop/shop.rb:3=100/100 /srv/shop/shop.rb:8=60/60 ");
    expect_contains(unfiltered(MEASURE_CPU, KEY_FILE), "/srv/shop/shop.rb=160/200 ");
    expect_rows(unfiltered(MEASURE_CPU, KEY_GEM),
                "(application)=170/225 tree=30/30 (standard library)=25/25");
    expect_rows(unfiltered(MEASURE_CPU, KEY_THREAD), "main=200/200 worker=25/25");
    expect_rows(unfiltered(MEASURE_CPU, KEY_PROCESS), "100 shop server=215/215 200=10/10");
    expect_rows(unfiltered(MEASURE_WALL, KEY_LABEL), "(no label)=600/600 GET /cart=140/140");
    expect_contains(unfiltered(MEASURE_CPU, KEY_RUBY_METHOD), " Zlib.deflate=40/40 ");
}

Test(views, a_methods_surroundings)
{
    SCOPED_PROFILE profile = sample_load(sample_write("a.rbsample", 0), NULL);
    SCOPED(profile_tree_free)
    struct profile_tree tree = profile_tree_of(profile, MEASURE_CPU, NULL);
    SCOPED(profile_method_free)
    struct profile_method checkout = profile_method_of(&tree, "Shop#checkout");
    expect_rows(show(&checkout.callers), "<main>=0/160");
    expect_rows(show(&checkout.callees),
                "Shop#total=100/100 Zlib.deflate=0/40 (garbage collection)=20/20");
    expect_rows(show(&checkout.lines), "/srv/shop/shop.rb:7=0/100 /srv/shop/shop.rb:8=0/60");
    SCOPED(profile_method_free) struct profile_method walk = profile_method_of(&tree, "Tree#walk");
    cr_expect_eq(walk.cost.total, 30 * MILLISECOND);
    expect_rows(show(&walk.callers), "Tree#walk=30/30 <main>=0/30");
}

Test(filter, threads_processes_and_labels)
{
    expect_rows(filtered((struct profile_filter){.thread = "w*"}, MEASURE_WALL, KEY_PROCESS),
                "100 shop server=240/240");
    expect_rows(filtered((struct profile_filter){.pid = 200}, MEASURE_WALL, KEY_PROCESS),
                "200=10/10");
    expect_rows(filtered((struct profile_filter){.label = "*"}, MEASURE_WALL, KEY_STATE),
                "running=100/100 native=40/40");
    expect_rows(filtered((struct profile_filter){.thread = "none"}, MEASURE_WALL, KEY_METHOD), "");
    expect_lacks(filtered((struct profile_filter){.no_gc = true}, MEASURE_WALL, KEY_METHOD),
                 "garbage");
}

Test(filter, times_cut_long_waits)
{
    struct profile_filter filter = {.from = 150 * MILLISECOND, .to = 200 * MILLISECOND};
    const char *expected = "running=40/40 gvl-wait=30/30 gc=10/10 io=10/10 sleep=10/10";
    expect_rows(filtered(filter, MEASURE_WALL, KEY_STATE), expected);
    filter = (struct profile_filter){
        .from = SAMPLE_START + filter.from, .to = SAMPLE_START + filter.to, .absolute = true};
    expect_rows(filtered(filter, MEASURE_WALL, KEY_STATE), expected);
}

Test(filter, native_modes)
{
    struct profile_filter filter = {.has_native = true, .native = NATIVE_ALL};
    expect_contains(filtered(filter, MEASURE_CPU, KEY_METHOD), "call_cfunc=0/40");
    filter.native = NATIVE_NONE;
    const char *rows = filtered(filter, MEASURE_CPU, KEY_METHOD);
    expect_contains(rows, "Zlib.deflate=40/40");
    expect_lacks(rows, " deflate");
}

static struct profile *load_both(const char *first, const char *second)
{
    struct error error;
    struct profile *profile = profile_load((const char *[]){first, second}, 2, NULL, &error);
    if (!profile)
        test_fail("%s", error.cause);
    return profile;
}

Test(merge, a_thread_goes_on_in_the_next_recording)
{
    SCOPED_PROFILE profile =
        load_both(sample_write("b.rbsample", 10 * SECOND), sample_write("a.rbsample", 0));
    cr_expect_eq(profile->threads.count, 3);
    cr_expect_not(profile->overlaps);
    cr_expect_eq(profile->stats.ticks, 2 * 441);
    cr_expect_eq(profile->start, SAMPLE_START);
    cr_expect_eq(profile->end, SAMPLE_START + 10490 * MILLISECOND);
    expect_rows(ranked(profile, MEASURE_CPU, KEY_THREAD), "main=400/400 worker=50/50");
}

Test(merge, recordings_of_the_same_time_stay_apart)
{
    struct draft draft = draft_open("long.rbsample", SAMPLE_START);
    draft_spans(&draft, 1, (struct profile_span){.wall = 5 * SECOND, .state = STATE_SLEEP});
    const char *path = draft_finish(&draft);
    SCOPED_PROFILE profile = load_both(path, path);
    cr_expect_eq(profile->threads.count, 2);
    expect_rows(ranked(profile, MEASURE_WALL, KEY_METHOD), "(no stack)=10000/10000");
    cr_expect(profile->overlaps);
}

Test(timeline, runs_join_what_flushes_split)
{
    SCOPED_PROFILE profile = sample_load(sample_write("a.rbsample", 0), NULL);
    static const char *const expected[] = {
        [RUN_STATE] = " running:0+100 native:100+40 gc:140+20 running:160+30 sleep:190+300",
        [RUN_GC] = " gc:140+10 gc:150+10",
        [RUN_LABEL] = " running:0+140",
    };
    for (enum profile_run_kind kind = RUN_STATE; kind <= RUN_LABEL; kind++) {
        struct profile_cursor cursor = {.thread = &profile->threads.items[0]};
        const char *runs = "";
        for (struct profile_span run; profile_cursor_next_run(profile, &cursor, kind, &run);)
            runs = test_format("%s %s:%g+%g", runs, thread_state_name(run.state),
                               (double)(run.start - SAMPLE_START) / 1e6, (double)run.wall / 1e6);
        expect_rows(runs, expected[kind]);
    }
}

Test(origin, comes_from_the_path)
{
    static const char *const cases[][2] = {
        {"/app/models/user.rb", "(application)"},
        {"app.rb", "(application)"},
        {"/home/me/gems/my-2nd-try/lib/a.rb", "(application)"},
        {"/app/lib/ruby/parser.rb", "(application)"},
        {"/app/vendor/bundle/ruby/3.3.0/gems/rack-3.0.8/lib/rack.rb", "rack"},
        {"/usr/local/bundle/gems/nokogiri-1.16.0-x86_64-linux/lib/n.rb", "nokogiri"},
        {"/usr/local/bundle/bundler/gems/rails-0123456789ab/activerecord/lib/a.rb", "rails"},
        {"/home/me/.rvm/gems/ruby-3.2.2/gems/ruby-progressbar-1.13.0/lib/a.rb", "ruby-progressbar"},
        {"/opt/ruby/lib/ruby/gems/3.4.0/gems/http-2-0.11.0/lib/a.rb", "http-2"},
        {"/usr/share/rubygems-integration/all/gems/rubocop-1.39.0/lib/a.rb", "rubocop"},
        {"/usr/lib/ruby/vendor_ruby/parser/lexer.rb", "parser"},
        {"/usr/lib/ruby/vendor_ruby/ast.rb", "ast"},
        {"/usr/lib/x86_64-linux-gnu/ruby/vendor_ruby/3.1.0/nio/a.rb", "nio"},
        {"/usr/lib/ruby/vendor_ruby/rubygems/specification.rb", "(standard library)"},
        {"/usr/lib/ruby/3.1.0/set.rb", "(standard library)"},
        {"/usr/lib/x86_64-linux-gnu/ruby/3.1.0/rbconfig.rb", "(standard library)"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct draft draft = draft_open("a.rbsample", SAMPLE_START);
        draft_spans(&draft, 1,
                    (struct profile_span){.stack = draft_call(&draft, 0, "a", cases[i][0], 1)});
        SCOPED_PROFILE profile = sample_load(draft_finish(&draft), NULL);
        expect_rows(ranked(profile, MEASURE_WALL, KEY_GEM), test_format("%s=1/1", cases[i][1]));
    }
}

/* Recordings that users have kept must stay readable, so this file is never made again. */
Test(views, a_kept_recording_of_version_1_opens)
{
    SCOPED_PROFILE profile = sample_load(FIXTURE("version1.rbsample"), NULL);
    cr_expect(profile->complete);
    cr_expect_eq(profile->stats.missed_ticks, 49);
    for (enum profile_key key = 0; key < KEY_COUNT; key++) {
        for (enum profile_measure measure = 0; measure < MEASURE_COUNT; measure++)
            expect_rows(ranked(profile, measure, key), unfiltered(measure, key));
    }
}

/* Of 5,000 rounds that each make 20 Strings, and keep one of 1,000 bytes on the first line. */
Test(views, a_kept_recording_of_retained_objects_opens)
{
    SCOPED_PROFILE profile = sample_load(FIXTURE("version1-retained.rbsample"), NULL);
    SCOPED(profile_totals_free) struct profile_totals totals = profile_totals_of(profile, 0);
    cr_expect(profile->complete);
    cr_expect_float_eq((double)totals.sums[MEASURE_ALLOCATIONS], 100000, 1000);
    cr_expect_float_eq((double)totals.sums[MEASURE_RETAINED], 5000 * 1041, 1000000);
    expect_contains(ranked(profile, MEASURE_RETAINED, KEY_LINE), "/tmp/app/leak.rb:1=5.");
}

Test(views, core_methods_written_in_ruby_have_no_lines_or_gem_of_their_own)
{
    struct draft draft = draft_open("a.rbsample", SAMPLE_START);
    stack_id caller = draft_call(&draft, 0, "<main>", "a.rb", 7);
    stack_id times = draft_call(&draft, caller, "Integer#times", "<internal:numeric>", 250);
    draft_spans(&draft, 1, (struct profile_span){.stack = times});
    SCOPED_PROFILE profile = sample_load(draft_finish(&draft), NULL);
    expect_rows(ranked(profile, MEASURE_WALL, KEY_LINE), "a.rb:7=1/1");
    expect_rows(ranked(profile, MEASURE_WALL, KEY_GEM), "(application)=1/1");
    cr_expect_eq(profile_stack_func(profile, times)->origin, ORIGIN_STANDARD);
}

Test(views, a_writer_that_forgets_names_loses_nothing)
{
    struct draft draft = draft_open("a.rbsample", SAMPLE_START);
    stack_id root = draft_call(&draft, 0, "<main>", "a.rb", 1);
    unsigned rounds = 0;
    for (int forgettings = 0; forgettings < 2; rounds++) {
        stack_id fresh = draft_call(&draft, root, test_format("made%u", rounds), "a.rb", 2);
        draft_spans(&draft, 1,
                    (struct profile_span){.stack = draft_call(&draft, fresh, "leaf", "a.rb", 3)});
        if (profile_writer_is_full(draft.writer)) {
            profile_writer_forget(draft.writer);
            forgettings++;
        }
    }
    SCOPED_PROFILE profile = sample_load(draft_finish(&draft), NULL);
    SCOPED(profile_ranking_free)
    struct profile_ranking ranking = profile_ranking_of(profile, MEASURE_WALL, KEY_METHOD);
    cr_expect(profile->complete);
    cr_expect_eq(ranking.rows.count, rounds + 2);
    cr_expect_str_eq(ranking.rows.items[0].name, "leaf");
    cr_expect_eq(ranking.rows.items[0].cost.self, rounds * MILLISECOND);
    cr_expect_str_eq(ranking.rows.items[1].name, "<main>");
}

Test(views, objects_take_their_last_fate_and_their_sizes_correction)
{
    struct draft draft = draft_open("a.rbsample", SAMPLE_START);
    struct profile_allocation made = {SAMPLE_START, draft_call(&draft, 0, "make", "a.rb", 1),
                                      .slot_size = 40, .objects = 100};
    profile_writer_allocation(draft.writer, draft.thread, &made, 1);
    profile_writer_allocation(draft.writer, draft.thread, &made, 2);
    profile_writer_fate(draft.writer, &(struct profile_fate){2, FATE_SURVIVED, 100, 40}, "");
    made.slot_size = 80;
    profile_writer_allocation(draft.writer, draft.thread, &made, 3);
    profile_writer_correction(draft.writer, draft.process,
                              &(struct profile_correction){40, 2 * CORRECTION_UNIT});
    profile_writer_fate(draft.writer, &(struct profile_fate){1, FATE_SURVIVED, 100, 1000}, "");
    profile_writer_fate(draft.writer, &(struct profile_fate){2, FATE_FREED, 100, 40}, "");
    SCOPED_PROFILE profile = sample_load(draft_finish(&draft), NULL);
    SCOPED(profile_totals_free) struct profile_totals totals = profile_totals_of(profile, 0);
    cr_expect_eq(totals.sums[MEASURE_ALLOCATIONS], 200 + 200 + 100);
    cr_expect_eq(totals.sums[MEASURE_ALLOCATED_BYTES], 400 * 40 + 100 * 80);
    cr_expect_eq(totals.sums[MEASURE_RETAINED], 200 * 1000);
    cr_expect_eq(totals.sums[MEASURE_RETAINED_OBJECTS], 200);
    cr_expect_eq(totals.sums[MEASURE_UNEXAMINED], 100 * 80);
}
