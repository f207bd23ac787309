/* The labeller's life: its triggers, its limits, and what it has to say of rules that did nothing.
 */
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"
#include "state.h"

#include <string.h>

static size_t first_trigger(const struct labeller *labeller, size_t from, const char *method)
{
    for (size_t i = from; i < labeller->triggers.count; i++) {
        if (strcmp(labeller->triggers.items[i].method, method) == 0)
            return i + 1;
    }
    return 0;
}

static uint64_t tag_method(struct ruby_tagger *tagger, const struct ruby_method *method)
{
    return first_trigger(CONTAINER_OF(tagger, struct labeller, tagger), 0, method->label);
}

static void add_triggers(struct labeller *labeller, const struct label_rules *rules)
{
    if (!rules)
        return;
    vec_each (rule, &rules->list) {
        vec_each (method, &rule->methods)
            vec_push(&labeller->triggers, (struct trigger){.rule = rule, .method = *method});
    }
}

struct labeller *labeller_new(const struct record_options *options)
{
    struct labeller *labeller = xcalloc(1, sizeof *labeller);
    labeller->tagger.tag = tag_method;
    labeller->options = options;
    labeller->builtin = options->no_auto_labels ? NULL : label_rules_builtin();
    add_triggers(labeller, options->label_rules);
    add_triggers(labeller, labeller->builtin);
    for (size_t i = 0; i < labeller->triggers.count; i++) {
        struct trigger *trigger = &labeller->triggers.items[i];
        trigger->next = first_trigger(labeller, i + 1, trigger->method);
    }
    return labeller;
}

void labeller_free(struct labeller *labeller)
{
    if (!labeller)
        return;
    if (labeller->builtin)
        label_rules_free(labeller->builtin);
    vec_free(&labeller->triggers);
    vec_free(&labeller->found);
    template_filler_free(&labeller->filler);
    strings_free(&labeller->labels);
    strings_free(&labeller->queries);
    free(labeller);
}

void label_memory_free(struct label_memory *memory)
{
    if (!memory)
        return;
    vec_each (label, &memory->keyed)
        free(label->text);
    vec_free(&memory->keyed);
    vec_free(&memory->calls);
    free(memory);
}

void labeller_adopt(struct labeller *labeller, struct ruby_vm *vm)
{
    ruby_vm_set_tagger(vm, &labeller->tagger);
}

/* Forgetting makes the requests in progress look new, so it waits until room is short. */
void labeller_restart(struct labeller *labeller)
{
    routes_restart(&labeller->filler.routes);
    if (strings_count(&labeller->labels) < LABEL_LIMIT / 2 &&
        strings_count(&labeller->queries) < QUERY_LIMIT / 2)
        return;
    strings_free(&labeller->labels);
    strings_free(&labeller->queries);
    memset(labeller->recent, 0, sizeof labeller->recent);
    labeller->generation++;
}

struct sample_labels labeller_read(struct labeller *labeller, struct label_memory **memory,
                                   const struct label_source *source)
{
    if (!*memory)
        *memory = xcalloc(1, sizeof **memory);
    struct sample_labels answer = ruled_labels_read(labeller, *memory, source);
    keyed_label_read(labeller, *memory, source, &answer);
    (*memory)->answer = answer;
    (*memory)->answer.ended_as = NULL;
    return answer;
}

struct sample_labels labeller_repeat(const struct labeller *labeller,
                                     const struct label_memory *memory)
{
    return memory && memory->generation == labeller->generation ? memory->answer
                                                                : (struct sample_labels){0};
}

uint64_t labeller_overtaken(const struct labeller *labeller)
{
    return labeller->overtaken;
}

static bool complain_of_key(const struct labeller *labeller, struct error *complaint)
{
    const char *key = labeller->options->label_key;
    if (labeller->has_read_key || strcmp(key, RECORD_DEFAULTS.label_key) == 0)
        return false;
    SCOPED_FREE char *shown = text_clean_name(key, strlen(key));
    error_set(complaint,
              "--label %s has given no label: no sampled thread had a String or a Symbol "
              "in Thread.current[:%s]",
              shown, shown);
    error_remedy(complaint,
                 "--label names a key that the program sets with `Thread.current[:key] =`, "
                 "which thread_variable_set does not do. To pick out one request or job, "
                 "use `rbsample report --label GLOB`.");
    return true;
}

static bool complain_of_rule(const struct labeller *labeller, size_t index, struct error *complaint)
{
    const struct label_rules *rules = labeller->options->label_rules;
    const struct label_rule *rule = &rules->list.items[index];
    const char *method = rule->methods.items[0];
    bool was_tried = false;
    vec_each (trigger, &labeller->triggers) {
        if (trigger->rule == rule && trigger->has_fitted)
            return false;
        if (trigger->rule == rule && trigger->was_tried) {
            was_tried = true;
            method = trigger->method;
        }
    }
    SCOPED_FREE char *shown = text_clean_name(method, strlen(method));
    if (was_tried) {
        error_set(complaint,
                  "rule %zu of %s has named nothing: %s ran, but its paths led to no text",
                  index + 1, rules->origin, shown);
        error_remedy(complaint, "Each must end in a String, a Symbol, an Integer or a named class. "
                                "Check the names of the locals and instance variables.");
    } else {
        error_set(complaint, "rule %zu of %s has named nothing: no sample was in %s%s", index + 1,
                  rules->origin, shown,
                  rule->kind == RULE_LABEL || rule->kind == RULE_QUERY ? "" : " where it applies");
        error_remedy(complaint, "Write the method as `rbsample report --by method` shows it, with "
                                "the class or module that defines it.");
    }
    return true;
}

bool labeller_next_complaint(struct labeller *labeller, struct error *complaint)
{
    const struct label_rules *rules = labeller->options->label_rules;
    while (labeller->complaints <= (rules ? rules->list.count : 0)) {
        size_t next = labeller->complaints++;
        if (next == 0 ? complain_of_key(labeller, complaint)
                      : complain_of_rule(labeller, next - 1, complaint))
            return true;
    }
    return false;
}
