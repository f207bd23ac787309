/* Adding a frame to each stack that waits for the GVL, which would else seem to be at work. */
#include "rbsample/profile/views/wait_frames.h"
#include "../wire.h"
#include "rbsample/profile/views/timeline.h"

#include <string.h>

#define COPY_ROWS(copy, original)                   \
    do {                                            \
        memset(copy, 0, sizeof *(copy));            \
        vec_reserve(copy, (original)->count + 1);   \
        vec_each (row_, original)                   \
            (copy)->items[(copy)->count++] = *row_; \
    } while (0)

static frame_id add_wait_frame(struct profile *marked)
{
    string_id name = (string_id)strings_count(&marked->strings);
    vec_push(&marked->strings.rows, {.text = (char *)GVL_WAIT_FRAME});
    vec_push(&marked->funcs,
             {.kind = FUNC_NOTE, .name = name, .label = name, .origin = ORIGIN_NOTE});
    vec_push(&marked->frames, {.func = (func_id)marked->funcs.count - 1});
    return (frame_id)marked->frames.count - 1;
}

struct profile profile_with_wait_frames(const struct profile *profile)
{
    struct profile marked = *profile;
    COPY_ROWS(&marked.strings.rows, &profile->strings.rows);
    COPY_ROWS(&marked.funcs, &profile->funcs);
    COPY_ROWS(&marked.frames, &profile->frames);
    COPY_ROWS(&marked.stacks, &profile->stacks);
    COPY_ROWS(&marked.threads, &profile->threads);

    frame_id frame = 0;
    SCOPED_FREE stack_id *waiting = xcalloc(profile->stacks.count, sizeof *waiting);
    for (size_t i = 0; i < profile->threads.count; i++) {
        struct profile_thread *thread = &marked.threads.items[i];
        thread->wall = thread->cpu = thread->span_count = 0;
        thread->packed = (packed_bytes){0};
        thread->last = (struct profile_span){0};
        struct profile_cursor cursor = {.thread = &profile->threads.items[i]};
        while (profile_cursor_next(&cursor)) {
            struct profile_span span = cursor.span;
            if (span.state == STATE_GVL_WAIT && !waiting[span.stack]) {
                frame = frame ? frame : add_wait_frame(&marked);
                waiting[span.stack] = (stack_id)marked.stacks.count;
                vec_push(&marked.stacks, {span.stack, frame});
            }
            if (span.state == STATE_GVL_WAIT)
                span.stack = waiting[span.stack];
            profile_thread_add_span(thread, &span);
        }
    }
    return marked;
}

void profile_wait_frames_free(struct profile *marked)
{
    vec_each (thread, &marked->threads)
        vec_free(&thread->packed);
    vec_free(&marked->threads);
    vec_free(&marked->stacks);
    vec_free(&marked->frames);
    vec_free(&marked->funcs);
    vec_free(&marked->strings.rows);
}
