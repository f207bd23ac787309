/* A rule as it is kept once it has been parsed. */
#pragma once

#include "rbsample/record/labels/rules.h"
#include "template.h"

enum {
    CALL_PATHS = 2
};

/* What a rule names, which settles who wins when one's method calls another's. */
enum rule_kind {
    RULE_REQUEST, /* takes the name of an action inside it */
    RULE_ACTION,
    RULE_JOB,
    RULE_TEST,
    RULE_TASK,   /* gives way to any label inside it */
    RULE_DRIVER, /* a query, unless it is inside a RULE_QUERY */
    RULE_LABEL,  /* wins over any label around it */
    RULE_QUERY,
};

struct label_rule {
    enum rule_kind kind;
    VEC(char *) methods;
    char *caller;                         /* that the method must have; or NULL */
    VEC(struct label_template) templates; /* the first that fits is used */
    struct ruby_path *call[CALL_PATHS];   /* to the objects that are new in each call; or NULL */
    bool is_read_once;                    /* the text cannot change during a call */
};

struct label_rules {
    char *origin;
    VEC(struct label_rule) list;
};

static inline bool rule_names_query(const struct label_rule *rule)
{
    return rule->kind == RULE_DRIVER || rule->kind == RULE_QUERY;
}
