/* Which of the calls in a stack gives the label and which the query, and which are still open. */
#include "calls.h"
#include "rbsample/base/text.h"

enum {
    MOST_CALLS = 32,
    /* A value that stays unreadable for this many samples is not waiting for a GC to end. */
    MOST_RETRIES = 20,
};

static bool may_take_over(const struct label_rule *inner, const struct open_call *outer)
{
    return !rule_names_query(inner) &&
           (!outer->rule || outer->rule->kind == RULE_TASK || inner->kind == RULE_LABEL);
}

/* Its rule is NULL if there is none. */
static struct open_call find_label(struct round *round)
{
    open_call_list *found = &round->labeller->found;
    struct open_call label = {0};
    vec_each (frame, &round->source->stack->frames) {
        each_trigger (trigger, round, frame) {
            if (found->count == MOST_CALLS || !may_take_over(trigger->rule, &label))
                continue;
            enum ruby_lookup read = call_open(round, trigger, frame);
            if (read == RUBY_UNREADABLE)
                return label;
            if (read == RUBY_MISSING)
                continue;
            label = *vec_last(found);
            break;
        }
    }
    return label;
}

/* A driver may yield each row to its caller's block, whose time is not the query's. */
static bool leaves_driver(const struct ruby_method *method, const struct ruby_method *driver)
{
    if (!method || !text_starts_with(method->label, "block ") ||
        text_starts_with(method->path, "<internal:"))
        return false;
    const char *owner = strstr(method->label, " in ");
    size_t module = strcspn(driver->label, ":#.");
    return !owner || strncmp(owner + strlen(" in "), driver->label, module + 1) != 0;
}

/* The innermost RULE_QUERY; or else the outermost call of a driver that has not yielded. */
static const struct ruby_frame *find_query_frame(const struct round *round)
{
    const struct ruby_frame *query = NULL;
    const struct ruby_frame *driver = NULL;
    vec_each (frame, &round->source->stack->frames) {
        if (driver && leaves_driver(frame->method, driver->method))
            driver = NULL;
        each_trigger (trigger, round, frame) {
            if (trigger->rule->kind == RULE_QUERY)
                query = frame;
            else if (trigger->rule->kind == RULE_DRIVER && !driver)
                driver = frame;
        }
    }
    return query ? query : driver;
}

static struct open_call find_query(struct round *round)
{
    const struct ruby_frame *frame = find_query_frame(round);
    if (!frame)
        return (struct open_call){0};
    each_trigger (trigger, round, frame) {
        if (rule_names_query(trigger->rule) && call_open(round, trigger, frame) == RUBY_FOUND)
            return *vec_last(&round->labeller->found);
    }
    return (struct open_call){0};
}

/* A query that has yielded to its caller is hidden too, until its frame has gone. */
static bool may_be_hidden(const struct round *round, const struct open_call *call)
{
    if (round->is_partial)
        return true;
    if (!rule_names_query(call->rule))
        return false;
    vec_each (frame, &round->source->stack->frames) {
        if (tag_of(frame) && ruby_frame_call(round->source->vm, frame, 0).control_frame ==
                                 call->identity[0].control_frame)
            return true;
    }
    return false;
}

/* A call that is seen again must keep its number, or it would be counted twice. */
static void keep_hidden_calls(const struct round *round)
{
    open_call_list *found = &round->labeller->found;
    vec_each (earlier, &round->memory->calls) {
        bool is_replaced = false;
        vec_each (call, found)
            is_replaced |= call->identity[0].control_frame == earlier->identity[0].control_frame &&
                           call->rule == earlier->rule;
        if (!is_replaced && found->count < MOST_CALLS && may_be_hidden(round, earlier))
            vec_push(found, *earlier);
    }
}

static bool has_trigger(const struct ruby_stack *stack)
{
    vec_each (frame, &stack->frames) {
        if (tag_of(frame))
            return true;
    }
    return false;
}

/*
 * A short request may be sampled only before it reaches its action. Its object is garbage once it
 * is over, but stays as it was until a collection has marked the heap again.
 */
static const struct open_call *unnamed_request(const struct round *round)
{
    const struct ruby_gc *gc = &round->source->copy->gc;
    vec_each (call, &round->memory->calls) {
        if (call->number == round->memory->answer.request && !call->action && !gc->running &&
            call->rule == round->labeller->request_rule &&
            ruby_gc_sweeps(&call->identity[0].gc) == ruby_gc_sweeps(gc))
            return call;
    }
    return NULL;
}

static bool names_action(const struct label_rule *rule)
{
    return rule->kind == RULE_ACTION;
}

static bool names_label(const struct label_rule *rule)
{
    return !rule_names_query(rule);
}

static bool has_rule(const struct round *round, bool (*is_wanted)(const struct label_rule *))
{
    vec_each (frame, &round->source->stack->frames) {
        each_trigger (trigger, round, frame) {
            if (is_wanted(trigger->rule))
                return true;
        }
    }
    return false;
}

/* False if nothing could be read. */
static bool read_round(struct round *round, struct open_call *label, struct open_call *query)
{
    const struct label_source *source = round->source;
    round->labeller->found.count = 0;
    if (!source->stack)
        return false;
    round->is_partial = source->stack->uncertain;
    const struct open_call *unnamed = unnamed_request(round);
    if (!unnamed && !has_trigger(source->stack))
        return !round->is_partial;
    if (!ruby_values_begin(source->vm, source->copy, source->is_running))
        return false;
    *label = find_label(round);
    *query = find_query(round);
    if (unnamed && unnamed->number != label->number)
        call_ask_action(round, unnamed, &round->ended_as);
    keep_hidden_calls(round);
    bool is_in_time = ruby_values_end(source->vm);
    /* An action outlasts GC, so such a request loses only this sample of its middleware. */
    bool is_slight =
        (has_rule(round, names_action) || (unnamed && !label->rule)) && !find_query_frame(round);
    round->labeller->overtaken += !is_in_time && !is_slight;
    return is_in_time;
}

struct sample_labels ruled_labels_read(struct labeller *labeller, struct label_memory *memory,
                                       const struct label_source *source)
{
    struct round round = {labeller, memory, .source = source};
    struct open_call label = {0};
    struct open_call query = {0};
    if (memory->generation != labeller->generation)
        memory->calls.count = 0;
    memory->generation = labeller->generation;
    if (read_round(&round, &label, &query)) {
        open_call_list spare = memory->calls;
        memory->calls = labeller->found;
        labeller->found = spare;
    } else {
        label = query = (struct open_call){0};
        round.is_partial = true;
        round.ended_as = NULL;
    }
    /* A sample that could not be read has the last request's number, and no label. */
    if (label.rule || !round.is_partial)
        memory->last_request = label.number;
    memory->retries = round.is_partial ? memory->retries + !source->copy->gc.running : 0;
    return (struct sample_labels){
        .label = label.action ? label.action : label.text,
        .query = query.text,
        .ended_as = round.ended_as,
        .ended_request = memory->answer.request,
        .request = memory->last_request,
        .query_call = query.number,
        .object = label.number,
        .wants_retry = round.is_partial && memory->retries < MOST_RETRIES,
        .lacks_label = round.is_partial && !label.rule &&
                       (source->stack ? has_rule(&round, names_label) : memory->last_request != 0),
        .lacks_query = round.is_partial && !query.rule && source->stack && find_query_frame(&round),
    };
}
