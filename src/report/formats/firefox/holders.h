/* Who held the GVL while a thread waited for it. */
#pragma once

#include "rbsample/profile/views/timeline.h"

/* A stretch for which others' waiting is blamed on one thread. */
struct gvl_hold {
    uint32_t process;
    uint32_t thread;
    nanoseconds start;
    nanoseconds end;
    string_id label;
    stack_id stack;
};

typedef VEC(struct gvl_hold) gvl_hold_list;

/* By process, then by start. The caller frees the list. */
gvl_hold_list gvl_holds_of(const struct profile *profile);
/* The hold that took the most of a wait in this process, or NULL if the profile has none. */
const struct gvl_hold *gvl_hold_behind(const gvl_hold_list *holds, uint32_t process,
                                       const struct profile_span *wait);
