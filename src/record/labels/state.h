/* What the labeller keeps, for all threads and for each. */
#pragma once

#include "rbsample/record/labels/labeller.h"
#include "rule.h"

/* One method of one rule. A method's tag is the index of its first trigger, plus one. */
struct trigger {
    const struct label_rule *rule;
    const char *method;
    size_t next; /* the method's next trigger, counted in the same way; or zero */
    bool was_tried;
    bool has_fitted;
};

/* A call of a rule's method that was in progress at a sample. Its texts are the labeller's. */
struct open_call {
    const struct label_rule *rule;
    struct ruby_call identity[CALL_PATHS];
    const char *text;     /* as its own rule gave it; NULL if the action made that needless */
    const char *action;   /* that a request has reached, or NULL */
    nanoseconds asked_at; /* when it was last found to have no action yet, or zero */
    uint32_t number;
};

typedef VEC(struct open_call) open_call_list;

/* A value of Thread.current[key]. */
struct keyed_label {
    char *text;
    struct ruby_call identity;
    uint32_t number;
    uint32_t around; /* the number of the request that it was last seen in, or zero */
};

struct label_memory {
    uint64_t generation;           /* of the texts in `calls` */
    open_call_list calls;          /* labels and queries alike */
    VEC(struct keyed_label) keyed; /* the present one last, after those that may come back */
    uint32_t last_request;         /* that a rule found */
    uint32_t retries;
    struct sample_labels answer;
};

struct labeller {
    uint32_t last_number; /* shared, since a fiber's request is on its own track and its thread's */
    struct ruby_tagger tagger;
    const struct record_options *options;
    struct label_rules *builtin;  /* may be NULL */
    VEC(struct trigger) triggers; /* the user's first */
    struct template_filler filler;
    open_call_list found;
    /* An action's rule that has been seen to start from the object of this rule's requests. */
    const struct label_rule *request_rule;
    struct trigger *action_of_object;

    struct strings labels;
    struct strings queries;
    /* The same bytes come again and again, so recent ones are known by their hash. */
    struct recent_text {
        uint64_t hash;
        const char *text;
    } recent[128];
    uint64_t generation; /* rises when those are emptied */

    uint64_t overtaken;
    bool has_read_key;
    size_t complaints; /* how many of the things that could earn one have been looked at */
};

static inline uint32_t labeller_number(struct labeller *labeller)
{
    return ++labeller->last_number ? labeller->last_number : ++labeller->last_number;
}

/* What the rules say (nesting.c). */
struct sample_labels ruled_labels_read(struct labeller *labeller, struct label_memory *memory,
                                       const struct label_source *source);
/* Puts the program's own label, if it has set one, in place of the rules' (keyed.c). */
void keyed_label_read(struct labeller *labeller, struct label_memory *memory,
                      const struct label_source *source, struct sample_labels *answer);
