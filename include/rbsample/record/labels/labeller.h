/* Saying which request a sample belongs to and which query it is in, from its frames' values. */
#pragma once

#include "rbsample/record/options.h"
#include "rbsample/ruby/frame_values.h"

/* Past this many different ones in a recording, the rest share a name. */
enum {
    LABEL_LIMIT = 50000,
    QUERY_LIMIT = 10000
};

/* The rules, and all that is shared by the processes of one recording. One thread uses it. */
struct labeller;
/* The calls that a thread or a fiber was last seen in. NULL at first. */
struct label_memory;

/* It keeps the pointers in `options`. */
struct labeller *labeller_new(const struct record_options *options);
void labeller_free(struct labeller *labeller);
void label_memory_free(struct label_memory *memory);

/* Call it before the VM's stacks are named. */
void labeller_adopt(struct labeller *labeller, struct ruby_vm *vm);
/* Starts counting towards the limits afresh, as for a new recording. */
void labeller_restart(struct labeller *labeller);

struct label_source {
    struct ruby_vm *vm;
    const struct ruby_stack_copy *copy;
    const struct ruby_stack *stack; /* as named from the copy; NULL if it could not be */
    bool is_running;                /* as for ruby_values_begin */
    nanoseconds taken;              /* when the copy was made; zero for just now */
};

/* The texts are clean, NULL for none, and last until the next read with the same memory. */
struct sample_labels {
    const char *label;
    const char *query;
    const char *ended_as; /* the action of the last sample's request, learnt now that it is over */
    uint32_t ended_request;
    uint32_t request; /* these two are as in a profile_span */
    uint32_t query_call;
    uint64_t object;  /* the same when a label comes back after an inner one */
    bool wants_retry; /* something could not be read now, so the answer must not stand for long */
    bool lacks_label; /* these two: its frames have one, which could not be read */
    bool lacks_query;
};

struct sample_labels labeller_read(struct labeller *labeller, struct label_memory **memory,
                                   const struct label_source *source);
/* The last answer again, for a thread that cannot have moved since. */
struct sample_labels labeller_repeat(const struct labeller *labeller,
                                     const struct label_memory *memory);

/* How many labels and queries were lost because GC had run since their copies were taken. */
uint64_t labeller_overtaken(const struct labeller *labeller);

/* Tells, once each, of the user's key and rules if they have given no label. False when done. */
bool labeller_next_complaint(struct labeller *labeller, struct error *complaint);
