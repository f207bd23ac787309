/*
 * Reading what one call is named. That costs several system calls, so a call is known again by its
 * place on the stack and by an object of its own, which the copy holds.
 */
#include "calls.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"
#include "rbsample/record/labels/sql.h"

#include <xxhash.h>

enum {
    LONGEST_VALUE = 1024,
    LONGEST_QUERY = 8192,
};

static char *clean_query(const struct round *round, const struct ruby_frame *frame)
{
    struct ruby_vm *vm = round->source->vm;
    const struct ruby_text *raw = &round->labeller->filler.text;
    ruby_value self;
    /* In an encoding such as Shift JIS, the byte of a backslash may be half of a character. */
    bool is_plain =
        raw->encoding != RUBY_OTHER_ENCODING && ruby_frame_self(vm, frame, &self) == RUBY_FOUND;
    return sql_normalize(raw->bytes.items, raw->bytes.count, raw->full_length > raw->bytes.count,
                         sql_dialect_of_class(is_plain ? ruby_value_class_name(vm, self) : NULL));
}

static char *clean_label(const struct ruby_text *raw)
{
    size_t length = raw->bytes.count;
    while (length && raw->bytes.items[length - 1] == ' ')
        length--;
    return text_clean_name(raw->bytes.items, length);
}

/* The labeller's own copy of a text, or of the name that stands for all those past the limit. */
static const char *keep_text(struct labeller *labeller, const char *text, bool is_query)
{
    struct strings *pool = is_query ? &labeller->queries : &labeller->labels;
    if (strings_count(pool) <= (is_query ? QUERY_LIMIT : LABEL_LIMIT) || strings_find(pool, text))
        return strings_keep(pool, text);
    return strings_keep(pool, is_query ? "(other queries)" : "(other labels)");
}

/* Takes the filler's text, and gives NULL if nothing is left of it. */
static const char *keep_filled(const struct round *round, const struct ruby_frame *frame,
                               bool is_query)
{
    struct labeller *labeller = round->labeller;
    const struct ruby_text *raw = &labeller->filler.text;
    uint64_t hash =
        XXH3_64bits_withSeed(raw->bytes.items, raw->bytes.count, raw->full_length * 2 + is_query);
    struct recent_text *recent = &labeller->recent[hash % ARRAY_COUNT(labeller->recent)];
    if (recent->hash != hash) {
        SCOPED_FREE char *clean = is_query ? clean_query(round, frame) : clean_label(raw);
        *recent = (struct recent_text){hash, *clean ? keep_text(labeller, clean, is_query) : NULL};
    }
    return recent->text;
}

static enum ruby_lookup read_text(const struct round *round, struct trigger *trigger,
                                  struct template_source from, const char **text)
{
    struct labeller *labeller = round->labeller;
    bool is_query = rule_names_query(trigger->rule);
    from.vm = round->source->vm;
    enum ruby_lookup found = RUBY_MISSING;
    vec_each (template, &trigger->rule->templates) {
        if (found == RUBY_MISSING)
            found = template_fill(&labeller->filler, template, &from,
                                  is_query ? LONGEST_QUERY : LONGEST_VALUE);
    }
    if (found != RUBY_FOUND)
        return found;
    const char *kept = keep_filled(round, from.frame, is_query);
    if (!kept)
        return RUBY_MISSING;
    *text = kept;
    trigger->has_fitted = true;
    return RUBY_FOUND;
}

static bool identify(const struct round *round, const struct ruby_frame *frame,
                     struct open_call *call)
{
    struct ruby_vm *vm = round->source->vm;
    const struct ruby_path *first = call->rule->templates.items[0].parts.items[0].path;
    for (size_t i = 0; i < CALL_PATHS; i++) {
        const struct ruby_path *path = call->rule->call[i];
        ruby_value object = 0;
        enum ruby_lookup found = path              ? ruby_path_follow(vm, path, frame, &object)
                                 : i == 0 && first ? ruby_path_start(vm, first, frame, &object)
                                                   : RUBY_MISSING;
        if (found == RUBY_UNREADABLE)
            return false;
        call->identity[i] = ruby_frame_call(vm, frame, found == RUBY_FOUND ? object : 0);
        /* The rule stands for it, and outlasts a renewal of the VM. */
        call->identity[i].method = NULL;
    }
    return true;
}

/* NULL if the call is new. `is_sure` says that no GC can have made two calls look alike. */
static const struct open_call *find_call(const open_call_list *calls, const struct open_call *call,
                                         bool *is_sure)
{
    vec_each (earlier, calls) {
        enum ruby_call_match worst = earlier->rule == call->rule ? CALL_SAME : CALL_DIFFERENT;
        for (size_t i = 0; i < CALL_PATHS && worst != CALL_DIFFERENT; i++) {
            enum ruby_call_match match =
                ruby_call_compare(&earlier->identity[i], &call->identity[i]);
            worst = match > worst ? match : worst;
        }
        *is_sure = worst == CALL_SAME;
        if (worst != CALL_DIFFERENT)
            return earlier;
    }
    return NULL;
}

enum ruby_lookup call_ask_action(const struct round *round, const struct open_call *request,
                                 const char **action)
{
    const struct labeller *labeller = round->labeller;
    if (request->rule != labeller->request_rule)
        return RUBY_MISSING;
    struct template_source from = {.start = request->identity[0].object};
    return read_text(round, labeller->action_of_object, from, action);
}

static void note_shared_object(const struct round *round, struct trigger *action,
                               const struct ruby_frame *frame, const struct open_call *request)
{
    vec_each (template, &action->rule->templates) {
        if (!template_starts_from(template, round->source->vm, frame, request->identity[0].object))
            return;
    }
    round->labeller->request_rule = request->rule;
    round->labeller->action_of_object = action;
}

/* The innermost comes first, since a controller has its name closer to hand than middleware has. */
static enum ruby_lookup find_action(const struct round *round, const struct ruby_frame *outer,
                                    struct open_call *request)
{
    /* Late samples come several at once, and the object has no more to say for the second. */
    bool has_answered = round->source->taken && round->source->taken < request->asked_at;
    bool has_asked = has_answered;
    for (const struct ruby_frame *frame = frames_end(round); --frame > outer;) {
        each_trigger (trigger, round, frame) {
            if (trigger->rule->kind != RULE_ACTION ||
                (has_answered && trigger == round->labeller->action_of_object))
                continue;
            trigger->was_tried = has_asked = true;
            enum ruby_lookup found = read_text(
                round, trigger, (struct template_source){.frame = frame}, &request->action);
            if (found == RUBY_MISSING && request->rule != round->labeller->request_rule)
                note_shared_object(round, trigger, frame, request);
            if (found != RUBY_MISSING)
                return found;
        }
    }
    return has_asked ? RUBY_MISSING : call_ask_action(round, request, &request->action);
}

/* Whether a call that may be an earlier one has the same name. */
static bool goes_on(const struct open_call *earlier, const struct open_call *call)
{
    return earlier->text && call->text ? earlier->text == call->text
                                       : earlier->action == call->action;
}

static enum ruby_lookup describe(struct round *round, struct trigger *trigger,
                                 const struct ruby_frame *frame, struct open_call *call)
{
    bool is_sure = false;
    const struct open_call *earlier = find_call(&round->memory->calls, call, &is_sure);
    bool is_known = earlier && is_sure && call->rule->is_read_once;
    if (is_known)
        *call = *earlier;
    if (call->rule->kind == RULE_REQUEST && !call->action) {
        enum ruby_lookup found = find_action(round, frame, call);
        round->is_partial |= found == RUBY_UNREADABLE;
        if (found == RUBY_MISSING && call->asked_at <= round->source->taken)
            call->asked_at = clock_now();
    }
    if (is_known)
        return RUBY_FOUND;

    /* Once there is an action, the route serves only to recognise a request that had none. */
    trigger->has_fitted |= call->action != NULL;
    if (!call->action || (earlier && !earlier->action)) {
        enum ruby_lookup found =
            read_text(round, trigger, (struct template_source){.frame = frame}, &call->text);
        if (found != RUBY_FOUND)
            return found;
    }
    bool is_same = earlier && goes_on(earlier, call);
    call->number = is_same ? earlier->number : labeller_number(round->labeller);
    if (is_same && !call->action)
        call->action = earlier->action;
    return RUBY_FOUND;
}

enum ruby_lookup call_open(struct round *round, struct trigger *trigger,
                           const struct ruby_frame *frame)
{
    struct open_call call = {.rule = trigger->rule};
    trigger->was_tried = true;
    enum ruby_lookup found =
        identify(round, frame, &call) ? describe(round, trigger, frame, &call) : RUBY_UNREADABLE;
    round->is_partial |= found == RUBY_UNREADABLE;
    if (found == RUBY_FOUND)
        vec_push(&round->labeller->found, call);
    return found;
}
