/* Reading a file of label rules. */
#include "rbsample/base/alloc.h"
#include "rbsample/base/file.h"
#include "rbsample/base/text.h"
#include "rule.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <string.h>

#define EXAMPLE "{\"rules\": [{\"method\": \"Worker#run\", \"label\": \"{job.class}\"}]}"

enum {
    LARGEST_FILE = 1 << 20
};

extern const unsigned char embedded_builtin_rules_json[];

/* A field that is one string or a list of them. */
static size_t text_count(const json_t *field)
{
    return json_is_array(field) ? json_array_size(field) : field != NULL;
}

static const char *text_at(const json_t *field, size_t index)
{
    return json_string_value(json_is_array(field) ? json_array_get(field, index) : field);
}

static bool check_field(const char *key, const json_t *field, struct error *error)
{
    if (strcmp(key, "once") == 0)
        return json_is_boolean(field) || error_set(error, "\"once\" must be true or false");
    if (strcmp(key, "kind") == 0 || strcmp(key, "caller") == 0 || strcmp(key, "comment") == 0)
        return json_is_string(field) || error_set(error, "\"%s\" must be a string", key);
    if (strcmp(key, "method") != 0 && strcmp(key, "label") != 0 && strcmp(key, "query") != 0 &&
        strcmp(key, "call") != 0) {
        error_set(error, "there is no field \"%.100s\"", key);
        return error_remedy(error,
                            "The fields are method, caller, label, query, kind, call, once and "
                            "comment.");
    }
    bool is_text = text_count(field) > 0;
    for (size_t i = 0; i < text_count(field); i++)
        is_text &= text_at(field, i) && *text_at(field, i);
    return is_text ||
           error_set(error, "\"%s\" must be a string that is not empty, or a list of them", key);
}

static bool parse_kind(struct label_rule *rule, const char *kind, bool is_query,
                       struct error *error)
{
    static const char *const names[] = {
        [RULE_REQUEST] = "request", [RULE_ACTION] = "action", [RULE_JOB] = "job",
        [RULE_TEST] = "test",       [RULE_TASK] = "task",     [RULE_DRIVER] = "driver",
    };
    rule->kind = is_query ? RULE_QUERY : RULE_LABEL;
    for (size_t i = 0; kind && i < ARRAY_COUNT(names); i++) {
        if (strcmp(kind, names[i]) == 0 && is_query == (i == RULE_DRIVER)) {
            rule->kind = (enum rule_kind)i;
            return true;
        }
    }
    if (!kind)
        return true;
    error_set(error, "a %s cannot be of the kind \"%.100s\"", is_query ? "query" : "label", kind);
    return error_remedy(error, "Leave \"kind\" out, or make it %s.",
                        is_query ? "driver" : "request, action, job, test or task");
}

static bool parse_rule(struct label_rule *rule, json_t *object, struct error *error)
{
    if (!json_is_object(object))
        return error_set(error, "it is not an object");
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        if (!check_field(json_object_iter_key(at), json_object_iter_value(at), error))
            return false;
    }
    const json_t *methods = json_object_get(object, "method");
    const json_t *label = json_object_get(object, "label");
    const json_t *query = json_object_get(object, "query");
    const json_t *call = json_object_get(object, "call");
    if (!methods)
        return error_set(error, "it has no \"method\"");
    if (!label == !query)
        return error_set(error, "it must have a \"label\" or a \"query\", and not both");
    if (text_count(call) > CALL_PATHS)
        return error_set(error, "\"call\" takes at most %d paths", CALL_PATHS);

    const char *caller = json_string_value(json_object_get(object, "caller"));
    rule->caller = caller ? xstrdup(caller) : NULL;
    rule->is_read_once = json_is_true(json_object_get(object, "once"));
    for (size_t i = 0; i < text_count(methods); i++)
        vec_push(&rule->methods, xstrdup(text_at(methods, i)));
    for (size_t i = 0; i < text_count(call); i++) {
        rule->call[i] = ruby_path_parse(text_at(call, i), error);
        if (!rule->call[i])
            return false;
    }
    const json_t *templates = label ? label : query;
    for (size_t i = 0; i < text_count(templates); i++) {
        vec_push(&rule->templates, (struct label_template){0});
        if (!template_parse(vec_last(&rule->templates), text_at(templates, i), error))
            return false;
    }
    return parse_kind(rule, json_string_value(json_object_get(object, "kind")), query, error);
}

static bool parse_rules(struct label_rules *rules, const char *text, struct error *error)
{
    json_error_t failure;
    json_auto_t *root = json_loads(text, JSON_REJECT_DUPLICATES, &failure);
    if (!root)
        return error_set(error, "line %d is not JSON: %s", failure.line, failure.text);
    const json_t *list = json_object_get(root, "rules");
    if (!json_is_array(list))
        return error_set(error, "it has no list called \"rules\"");
    for (size_t i = 0; i < json_array_size(list); i++) {
        vec_push(&rules->list, (struct label_rule){0});
        struct error fault;
        if (!parse_rule(vec_last(&rules->list), json_array_get(list, i), &fault)) {
            error_set(error, "in rule %zu, %s", i + 1, fault.cause);
            return error_remedy(error, "%s", fault.remedy);
        }
    }
    return true;
}

struct label_rules *label_rules_parse(const char *text, const char *origin, struct error *error)
{
    struct label_rules *rules = xcalloc(1, sizeof *rules);
    rules->origin = text_clean_name(origin, strlen(origin));
    struct error fault;
    if (parse_rules(rules, text, &fault))
        return rules;
    SCOPED_FREE char *cause = text_clean_name(fault.cause, strlen(fault.cause));
    error_set(error, "cannot use the label rules in %s: %s", rules->origin, cause);
    error_remedy(error, "%s", *fault.remedy ? fault.remedy : "Write the file like " EXAMPLE);
    label_rules_free(rules);
    return NULL;
}

struct label_rules *label_rules_load(const char *path, struct error *error)
{
    size_t length = 0;
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    SCOPED_FREE char *bytes = fd < 0 ? NULL : file_read_all(fd, LARGEST_FILE, &length);
    if (!bytes) {
        error_set(error, "cannot read the label rules in %s: %s", path, strerror(errno));
        error_remedy(error, "--label-rules takes a JSON file like " EXAMPLE);
        return NULL;
    }
    SCOPED_FREE char *text = text_clean_source(bytes, length);
    return label_rules_parse(text, path, error);
}

struct label_rules *label_rules_builtin(void)
{
    struct error error;
    struct label_rules *rules =
        label_rules_parse((const char *)embedded_builtin_rules_json, "rbsample", &error);
    if (!rules)
        abort();
    return rules;
}

bool label_rules_must_be_read_at_once(const struct label_rules *rules)
{
    if (!rules)
        return false;
    vec_each (rule, &rules->list) {
        vec_each (template, &rule->templates) {
            if (!rule->is_read_once && template->parts.items[0].path)
                return true;
        }
    }
    return false;
}

void label_rules_free(struct label_rules *rules)
{
    vec_each (rule, &rules->list) {
        vec_each (method, &rule->methods)
            free(*method);
        vec_each (template, &rule->templates)
            template_free(template);
        for (size_t i = 0; i < CALL_PATHS && rule->call[i]; i++)
            ruby_path_free(rule->call[i]);
        free(rule->caller);
        vec_free(&rule->methods);
        vec_free(&rule->templates);
    }
    vec_free(&rules->list);
    free(rules->origin);
    free(rules);
}
