/* Comparing a snapshot with the backtraces that fixtures/awkward.rb printed. */
#include "support/backtrace.h"
#include "rbsample/base/text.h"

struct awkward awkward_start(const char *ruby)
{
    struct child *child = child_start(test_ruby_command(ruby, ARGS(FIXTURE("awkward.rb"))));
    json_t *truth = json_parse(child_wait_line(child, "ready"));
    child_wait_blocked(child);
    return (struct awkward){child, truth};
}

bool awkward_has_qualified_labels(json_t *truth)
{
    return strverscmp(json_text_at(truth, "version"), "3.4") >= 0;
}

static bool frame_agrees(json_t *truth, json_t *expected, json_t *frames, size_t depth)
{
    const char *label = json_text_at(json_array_get(frames, depth), "label");
    if (awkward_has_qualified_labels(truth)
            ? strcmp(label, json_text_at(expected, "label")) != 0
            : !text_ends_with(label, json_text_at(expected, "base")))
        return false;

    /* Ruby gives a C method the place of the Ruby code that called it. */
    json_t *frame;
    while ((frame = json_array_get(frames, depth++)) &&
           strcmp(json_text_at(frame, "kind"), "cfunc") == 0) {
        if (!json_is_null(json_at(frame, "path")) || !json_is_null(json_at(frame, "line")))
            return false;
    }
    return frame && json_equal(json_at(frame, "path"), json_at(expected, "path")) &&
           json_equal(json_at(frame, "line"), json_at(expected, "line"));
}

const char *awkward_difference(json_t *truth, json_t *process)
{
    json_each (thread, json_at(truth, "threads")) {
        const char *name = json_text_at(thread, "name");
        json_t *seen = json_find(json_at(process, "threads"), "name", name);
        if (!seen)
            return test_format("no thread is named \"%s\"", name);
        json_t *frames = json_at(seen, "frames");
        json_t *expected = json_at(thread, "frames");
        if (json_array_size(frames) != json_array_size(expected))
            return test_format("%s: %s\nRuby: %s", name, json_show(frames), json_show(expected));
        for (size_t depth = 0; depth < json_array_size(frames); depth++) {
            json_t *wanted = json_array_get(expected, depth);
            if (!frame_agrees(truth, wanted, frames, depth))
                return test_format("%s, frame %zu: %s\nRuby: %s", name, depth,
                                   json_show(json_array_get(frames, depth)), json_show(wanted));
        }
    }
    return NULL;
}

static bool is_native(json_t *frames, size_t depth)
{
    return strcmp(json_text_at(json_array_get(frames, depth), "kind"), "native") == 0;
}

/* Native frames are put outside the outermost Ruby one only if they were unwound to the root. */
bool snapshot_is_unwound(json_t *process)
{
    json_each (thread, json_at(process, "threads")) {
        json_t *frames = json_at(thread, "frames");
        if (!is_native(frames, 0) || !is_native(frames, json_array_size(frames) - 1))
            return false;
    }
    return true;
}

void snapshot_drop_native_frames(json_t *process)
{
    json_each (thread, json_at(process, "threads")) {
        json_t *frames = json_at(thread, "frames");
        for (size_t depth = json_array_size(frames); depth-- > 0;) {
            if (is_native(frames, depth))
                json_array_remove(frames, depth);
        }
    }
}
