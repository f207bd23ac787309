/* One round of reads from one stack, and the reading of a single call in it. */
#pragma once

#include "state.h"

#include <string.h>

struct round {
    struct labeller *labeller;
    struct label_memory *memory;
    const struct label_source *source;
    bool is_partial; /* a call may be in progress that could not be seen */
    const char *ended_as;
};

static inline const struct ruby_frame *frames_end(const struct round *round)
{
    return round->source->stack->frames.items + round->source->stack->frames.count;
}

static inline bool has_caller(const struct round *round, const struct ruby_frame *frame,
                              const char *caller)
{
    return frame > round->source->stack->frames.items && frame[-1].method &&
           strcmp(frame[-1].method->label, caller) == 0;
}

/* The first from `tag` on that applies to the frame, or NULL. */
static inline struct trigger *trigger_from(const struct round *round,
                                           const struct ruby_frame *frame, uint64_t tag)
{
    while (tag) {
        struct trigger *trigger = &round->labeller->triggers.items[tag - 1];
        if (!trigger->rule->caller || has_caller(round, frame, trigger->rule->caller))
            return trigger;
        tag = trigger->next;
    }
    return NULL;
}

static inline uint64_t tag_of(const struct ruby_frame *frame)
{
    return frame->method ? frame->method->tag : 0;
}

#define each_trigger(each, round, frame)                                        \
    for (__auto_type(each) = trigger_from(round, frame, tag_of(frame)); (each); \
         (each) = trigger_from(round, frame, (each)->next))

/* Adds the frame's call to the labeller's `found`, if the rule fits it. */
enum ruby_lookup call_open(struct round *round, struct trigger *trigger,
                           const struct ruby_frame *frame);
/* A request's object may know its action even where no frame does. */
enum ruby_lookup call_ask_action(const struct round *round, const struct open_call *request,
                                 const char **action);
