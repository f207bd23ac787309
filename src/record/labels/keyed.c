/* The label that a program sets for itself in Thread.current[key], and where each use of it begins.
 */
#include "state.h"

#include <string.h>

enum {
    DEEPEST_NESTING = 8
};

/* A fiber with no label of its own is part of whatever resumed it. */
static char *read_text(const struct label_source *source, const char *key, ruby_value *object)
{
    char *text = NULL;
    for (size_t i = 0; !text && i < source->copy->fiber_count; i++)
        text = ruby_fiber_label(source->vm, source->copy, i, key, object);
    return text;
}

static void forget_from(struct label_memory *memory, size_t first)
{
    while (memory->keyed.count > first)
        free(memory->keyed.items[--memory->keyed.count].text);
}

/*
 * Within one request, a label may give way to an inner one and come back. Outside any, that looks
 * just like two labels that take turns, so each turn counts by itself.
 */
static size_t find_continued(const struct label_memory *memory, const struct keyed_label *label)
{
    for (size_t i = memory->keyed.count; i-- > 0;) {
        const struct keyed_label *earlier = &memory->keyed.items[i];
        bool shares_request = label->around && label->around == earlier->around;
        bool may_go_on = shares_request ||
                         (i + 1 == memory->keyed.count && (!label->around || !earlier->around));
        if (may_go_on && strcmp(earlier->text, label->text) == 0 &&
            ruby_call_compare(&earlier->identity, &label->identity) != CALL_DIFFERENT)
            return i;
    }
    return memory->keyed.count;
}

void keyed_label_read(struct labeller *labeller, struct label_memory *memory,
                      const struct label_source *source, struct sample_labels *answer)
{
    struct keyed_label label = {.identity.gc = source->copy->gc, .around = answer->request};
    label.text = read_text(source, labeller->options->label_key, &label.identity.object);
    labeller->has_read_key |= label.text != NULL;
    answer->lacks_label &= !label.text;
    if (!label.text || (answer->label && strcmp(answer->label, label.text) == 0)) {
        forget_from(memory, 0);
        free(label.text);
        return;
    }
    size_t place = find_continued(memory, &label);
    if (place < memory->keyed.count) {
        label.number = memory->keyed.items[place].number;
        label.around = label.around ? label.around : memory->keyed.items[place].around;
    } else {
        label.number = labeller_number(labeller);
        /* The outermost is the likeliest to come back. */
        if (place && (!label.around || memory->keyed.items[0].around != label.around))
            place = 0;
        else if (place == DEEPEST_NESTING)
            place = 1;
    }
    forget_from(memory, place);
    vec_push(&memory->keyed, label);
    answer->label = label.text;
    answer->request = label.number;
    answer->object = label.identity.object;
}
