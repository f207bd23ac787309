/* How to sample, for recordings and snapshots alike. */
#pragma once

#include "rbsample/base/memory.h"
#include "rbsample/profile/model.h"
#include "rbsample/ruby/layout.h"

struct label_rules;

/* What they point to must outlive whatever they are given to. */
struct record_options {
    uint32_t rate;
    enum record_mode mode;
    enum native_mode native;
    enum memory_mode memory;
    uint32_t allocation_cost;    /* in percent of the target's CPU time */
    enum capture_method capture; /* as it was asked for */
    bool exact;
    bool nonblocking;
    bool no_children;
    bool no_auto_labels;
    const char *label_key;
    const struct label_rules *label_rules; /* the user's own, or NULL */
    const struct ruby_layout *layout;      /* NULL to find one */
    struct path_listener *sources;         /* may be NULL */
};

#define RECORD_DEFAULTS \
    ((struct record_options){.rate = 1000, .allocation_cost = 4, .label_key = "rbsample"})
