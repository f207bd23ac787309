/* A thread is making an object in a sampled slot. */
#pragma once

#include "state.h"

/* What is read while the thread waits. The rest can be looked up once it runs again. */
struct new_object {
    struct capture_thread *thread;
    struct ruby_object object;
    struct sampled_page sampled; /* as it was, with this sampled slot next */
};

/* Uses up the page's next sampled slot. False if the stop was not for a new object after all. */
bool read_new_object(struct allocations *allocations, struct sampled_page *sampled,
                     struct new_object *made);
/* Names its stack, and adds its event. It gives that, unless objects are followed. */
struct event *add_new_object(struct allocations *allocations, const struct new_object *made);
/* Into the context, for a thread that a trap has stopped. It gets no native frames. */
bool copy_stopped_stack(struct capture *capture, struct capture_thread *thread);
