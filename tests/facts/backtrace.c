/* `snapshot` against Ruby's own backtrace_locations. */
#include "support/backtrace.h"
#include "rbsample/base/text.h"

/* Older Rubies print bare labels, so the fixture's own methods are held to what 3.4 calls them. */
static void expect_labels_of_3_4(json_t *process)
{
    json_each (reference, json_at(awkward_start("conda-3.4.8").truth, "threads")) {
        const char *name = json_text_at(reference, "name");
        json_t *frames = json_at(snapshot_thread(process, name), "frames");
        size_t depth = 0;
        json_each (wanted, json_at(reference, "frames")) {
            while (depth < json_array_size(frames) &&
                   !json_equal(json_at(json_array_get(frames, depth), "label"),
                               json_at(wanted, "label")))
                depth++;
            cr_assert_lt(depth, json_array_size(frames), "%s: no %s in %s", name,
                         json_text_at(wanted, "label"), json_show(frames));
            depth++;
        }
    }
}

static json_t *expect_backtraces(struct awkward awkward, const char *const *options)
{
    json_t *process = snapshot_take(awkward.child->pid_text, options);
    const char *difference = awkward_difference(awkward.truth, process);
    cr_assert_null(difference, "%s", difference);
    return process;
}

TEST_ON(ALL_RUBIES, backtrace, matches_ruby)
{
    struct awkward awkward = awkward_start(ruby);
    json_t *process = expect_backtraces(awkward, NO_OPTIONS);
    cr_expect_str_eq(json_text_at(process, "ruby"), json_text_at(awkward.truth, "version"));
    cr_expect_eq(json_number_at(process, "pid"), awkward.child->pid);
    cr_expect_eq(json_array_size(json_at(process, "threads")),
                 json_array_size(json_at(awkward.truth, "threads")) + 1);
    if (!awkward_has_qualified_labels(awkward.truth))
        expect_labels_of_3_4(process);
    child_succeed(awkward.child);
}

Test(backtrace, matches_ruby_without_stopping_it)
{
    expect_backtraces(awkward_start("conda-3.4.8"), ARGS("--nonblocking"));
}

TEST_ON(MODERN_RUBIES, backtrace, matches_ruby_with_m_n_threads)
{
    setenv("RUBY_MN_THREADS", "1", 1);
    expect_backtraces(awkward_start(ruby), NO_OPTIONS);
}

#define DWARF_RUBIES(X, ...)                     \
    X(__VA_ARGS__, shared, "dwarf-shared")       \
    X(__VA_ARGS__, linked_in, "dwarf-static")    \
    X(__VA_ARGS__, debuglink, "dwarf-debuglink") \
    X(__VA_ARGS__, build_id, "dwarf-buildid")

TEST_ON(DWARF_RUBIES, backtrace, needs_no_built_in_layout)
{
    setenv("RBSAMPLE_NO_BUILTIN_LAYOUTS", "1", 1);
    if (strcmp(ruby, "dwarf-buildid") == 0)
        setenv("RBSAMPLE_DEBUG_DIR", test_cached("rubies/dwarf-buildid/debug"), 1);
    struct awkward awkward = awkward_start(ruby);
    expect_backtraces(awkward, NO_OPTIONS);
    json_t *layout =
        json_parse(command_output(ARGS(RBSAMPLE, "layout", "--pid", awkward.child->pid_text)));
    cr_expect_str_eq(json_text_at(layout, "source"), "dwarf");
}

Test(backtrace, as_text_has_threads_labels_and_lines)
{
    struct awkward awkward = awkward_start("conda-3.4.8");
    const char *text = command_output(ARGS(RBSAMPLE, "snapshot", "--pid", awkward.child->pid_text));
    json_each (thread, json_at(awkward.truth, "threads")) {
        expect_contains(text, json_text_at(thread, "name"));
        json_each (frame, json_at(thread, "frames")) {
            expect_contains(text, json_text_at(frame, "label"));
            expect_contains(text,
                            test_format("%s:%.0f", text_base_name(json_text_at(frame, "path")),
                                        json_number_at(frame, "line")));
        }
    }
}

Test(backtrace, with_native_frames_keeps_the_ruby_ones)
{
    struct awkward awkward = awkward_start("conda-3.4.8");
    json_t *process = snapshot_take(awkward.child->pid_text, ARGS("--native", "all"));
    json_each (thread, json_at(process, "threads")) {
        json_t *frames = json_at(thread, "frames");
        cr_expect_str_eq(json_text_at(frames, "0/kind"), "native");
        for (size_t depth = json_array_size(frames); depth-- > 0;) {
            if (strcmp(json_text_at(json_array_get(frames, depth), "kind"), "native") == 0)
                json_array_remove(frames, depth);
        }
    }
    const char *difference = awkward_difference(awkward.truth, process);
    cr_assert_null(difference, "%s", difference);
}
