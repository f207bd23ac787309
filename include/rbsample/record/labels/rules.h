/* Label rules: which methods name a request or a query, and where in their frames the name is. */
#pragma once

#include "rbsample/base/error.h"

/* They do not change, and serve any number of VMs. docs/labels.md describes their file. */
struct label_rules;

/* These give NULL on failure. `origin` names the text in errors and warnings. */
struct label_rules *label_rules_parse(const char *text, const char *origin, struct error *error);
struct label_rules *label_rules_load(const char *path, struct error *error);
/* Those for Rails, Puma, Sidekiq and the rest. */
struct label_rules *label_rules_builtin(void);
void label_rules_free(struct label_rules *rules);

/* Whether a rule reads a text that it does not promise to be lasting. `rules` may be NULL. */
bool label_rules_must_be_read_at_once(const struct label_rules *rules);
