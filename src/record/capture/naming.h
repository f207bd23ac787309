/* Turning the raw stack in the tick's context into an event with names. */
#pragma once

#include "rbsample/record/capture/threads.h"
#include "rbsample/ruby/heap.h"

enum naming_result {
    NAMING_DONE,
    NAMING_REPEATS, /* the frames cannot be read now, but are those of the thread's last sample */
    NAMING_FAILED,
};

/* Names the frames, into the context's `stack`. */
enum naming_result capture_name_stack(struct capture *capture, struct capture_thread *thread);
/* `is_running` is the kernel's view of the thread. */
struct event *capture_add_sample(struct capture *capture, struct capture_thread *thread,
                                 bool is_running, enum naming_result named);
void capture_lose_sample(struct capture *capture, const struct capture_thread *thread);
/* For the stack that made `object`. The event has no frames if GC got to them first. */
struct event *capture_add_allocation(struct capture *capture, struct capture_thread *thread,
                                     const struct ruby_object *object);
