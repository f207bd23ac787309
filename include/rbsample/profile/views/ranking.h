/* Totals as named rows, for tables. */
#pragma once

#include "rbsample/profile/views/totals.h"

enum profile_key {
    KEY_METHOD,
    KEY_LINE, /* these three charge C methods and native code to the Ruby that called them */
    KEY_FILE,
    KEY_GEM,
    KEY_THREAD,
    KEY_PROCESS,
    KEY_STATE,
    KEY_LABEL,
    KEY_QUERY,   /* time outside any query has no row */
    KEY_PEER,    /* nor has time that was not a wait on something outside */
    KEY_CLASS,   /* only for the measures of objects */
    KEY_REQUIRE, /* the file that is being loaded; other time has no row */
    KEY_COUNT,
    KEY_RUBY_METHOD, /* as KEY_METHOD, with native frames and the phases of GC folded away */
    KEY_RUBY_CODE,   /* the innermost method of the application, or failing that of a library */
    KEY_OWN_LINE,    /* the innermost line of the application */
};

/* "method", "line" and so on, in the enum's order and ending in NULL. */
extern const char *const profile_key_names[KEY_COUNT + 1];

/* Whether a key names frames, so that a row's total can exceed its self cost. */
static inline bool profile_key_nests(enum profile_key key)
{
    return key < KEY_THREAD || key > KEY_COUNT;
}

#define RANKING_NO_LABEL "(no label)"

struct profile_row {
    const char *name; /* distinct within the ranking, which owns it */
    struct profile_cost cost;
    func_id func; /* the costliest function behind the row, if it is a method or a line */
};

struct profile_ranking {
    VEC(struct profile_row) rows; /* largest self first; none has a total of zero */
    uint64_t total;               /* the sum of their self costs */
    struct strings names;
};

struct profile_ranking profile_ranking_of(const struct profile *profile,
                                          enum profile_measure measure, enum profile_key key);
/* For a key that nests. */
struct profile_ranking profile_ranking_of_tree(const struct profile_tree *tree,
                                               enum profile_key key);
void profile_ranking_sort_by_total(struct profile_ranking *ranking);
void profile_ranking_free(struct profile_ranking *ranking);

/* One method and its surroundings, each part sorted by total. */
struct profile_method {
    struct profile_cost cost;
    struct profile_ranking callers; /* the method's own cost, split by who called it */
    struct profile_ranking callees;
    struct profile_ranking lines;
};

/* Of every function with exactly this name. */
struct profile_method profile_method_of(const struct profile_tree *tree, const char *name);
void profile_method_free(struct profile_method *method);
