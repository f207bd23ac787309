/* Showing values, through every function of the reader. */
#include "fuzz/values.h"
#include "rbsample/base/alloc.h"

#include <ctype.h>
#include <stdio.h>

enum {
    DEPTH = 4,
    LONGEST_TEXT = 4096,
    MOST_VALUES = 5000 /* garbage can make a collection of thousands that holds itself */
};

struct show {
    struct ruby_vm *vm;
    FILE *out;
    char *text;
    size_t length;
    size_t values;
    bool failed;
};

/* NOLINTBEGIN(misc-no-recursion): values nest, down to DEPTH. */
static void show_value(struct show *show, ruby_value value, int depth);

static void put(struct show *show, const char *text)
{
    (void)fputs(text, show->out);
}

static bool found(struct show *show, enum ruby_lookup lookup)
{
    show->failed |= lookup != RUBY_FOUND;
    return lookup == RUBY_FOUND;
}

static void expect_same(struct show *show, enum ruby_lookup lookup, const ruby_value *got,
                        ruby_value listed)
{
    show->failed |= lookup == RUBY_UNREADABLE;
    if (lookup != RUBY_FOUND || *got != listed)
        put(show, "!");
}

static void show_text(struct show *show, ruby_value value, enum ruby_kind kind)
{
    struct ruby_text text = {0};
    enum ruby_lookup lookup = ruby_value_text(show->vm, value, LONGEST_TEXT, &text);
    bool is_escaped = kind == RUBY_STRING || kind == RUBY_SYMBOL;
    if ((kind != RUBY_MODULE || lookup != RUBY_MISSING) && found(show, lookup)) {
        vec_each (byte, &text.bytes) {
            unsigned char code = (unsigned char)*byte;
            (void)fprintf(show->out, is_escaped && !isalnum(code) ? "%%%02X" : "%c", code);
        }
        if (kind == RUBY_STRING)
            (void)fprintf(show->out, "'%u", text.encoding);
    }
    vec_free(&text.bytes);
}

static void show_array(struct show *show, ruby_value array, int depth)
{
    ruby_value_list elements = {0};
    uint64_t size = 0;
    ruby_value again;
    found(show, ruby_value_elements(show->vm, array, SIZE_MAX, &elements, &size));
    put(show, size == elements.count ? "[" : "![");
    for (size_t i = 0; i < elements.count && !show->failed; i++) {
        put(show, i ? "," : "");
        show_value(show, elements.items[i], depth);
        if (i + 1 == elements.count)
            expect_same(show, ruby_value_element(show->vm, array, -1, &again), &again,
                        elements.items[i]);
    }
    put(show, "]");
    vec_free(&elements);
}

static void fetch_again(struct show *show, ruby_value hash, struct ruby_pair pair)
{
    struct ruby_description key;
    struct ruby_text text = {0};
    ruby_value again;
    if (ruby_value_describe(show->vm, pair.key, &key) &&
        (key.kind == RUBY_STRING || key.kind == RUBY_SYMBOL) &&
        found(show, ruby_value_text(show->vm, pair.key, LONGEST_TEXT, &text)))
        expect_same(show, ruby_value_fetch(show->vm, hash, key.kind, text.bytes.items, &again),
                    &again, pair.value);
    vec_free(&text.bytes);
}

static void show_hash(struct show *show, ruby_value hash, int depth)
{
    ruby_pair_list pairs = {0};
    uint64_t size = 0;
    found(show, ruby_value_pairs(show->vm, hash, SIZE_MAX, &pairs, &size));
    put(show, size == pairs.count ? "{" : "!{");
    for (size_t i = 0; i < pairs.count && !show->failed; i++) {
        put(show, i ? "," : "");
        show_value(show, pairs.items[i].key, depth);
        put(show, "=>");
        show_value(show, pairs.items[i].value, depth);
        fetch_again(show, hash, pairs.items[i]);
    }
    put(show, "}");
    vec_free(&pairs);
}

static int compare_names(const void *first, const void *second)
{
    return strcmp(((const struct ruby_variable *)first)->name,
                  ((const struct ruby_variable *)second)->name);
}

static void show_variables(struct show *show, ruby_value object, bool is_struct, int depth)
{
    ruby_variable_list variables = {0};
    ruby_value again;
    found(show, (is_struct ? ruby_value_members : ruby_value_ivars)(show->vm, object, &variables));
    if (variables.count)
        qsort(variables.items, variables.count, sizeof *variables.items, compare_names);
    vec_each (variable, &variables) {
        const char *name = variable->name;
        if (show->failed || (!is_struct && (name[0] != '@' || name[1] == '@')))
            continue;
        (void)fprintf(show->out, " %s=", name);
        show_value(show, variable->value, depth);
        expect_same(
            show, (is_struct ? ruby_value_member : ruby_value_ivar)(show->vm, object, name, &again),
            &again, variable->value);
    }
    vec_free(&variables);
}

static void show_object(struct show *show, ruby_value object, enum ruby_kind kind, int depth)
{
    if (kind == RUBY_MODULE) {
        put(show, "<");
        show_text(show, object, kind);
    } else {
        const char *name = ruby_value_class_name(show->vm, object);
        show->failed |= !name;
        (void)fprintf(show->out, "#<%s", name ? name : "");
    }
    found(show, ruby_value_is_a(show->vm, object, "Kernel"));
    show_variables(show, object, kind == RUBY_STRUCT, depth);
    put(show, ">");
}

static void show_value(struct show *show, ruby_value value, int depth)
{
    static const char *const starts[RUBY_STRING + 1] = {
        [RUBY_NIL] = "nil", [RUBY_TRUE] = "true", [RUBY_FALSE] = "false", [RUBY_FIXNUM] = "",
        [RUBY_BIGNUM] = "", [RUBY_FLOAT] = "",    [RUBY_SYMBOL] = ":",    [RUBY_STRING] = "'",
    };
    struct ruby_description described;
    show->failed |= ++show->values > MOST_VALUES;
    if (show->failed || !ruby_value_describe(show->vm, value, &described)) {
        show->failed = true;
        return;
    }
    enum ruby_kind kind = described.kind;
    if (kind <= RUBY_STRING) {
        put(show, starts[kind]);
        if (kind == RUBY_FLOAT)
            (void)fprintf(show->out, "%.17g", described.real);
        else if (kind >= RUBY_FIXNUM)
            show_text(show, value, kind);
    } else if (depth == DEPTH) {
        put(show, "...");
    } else if (kind == RUBY_ARRAY) {
        show_array(show, value, depth + 1);
    } else if (kind == RUBY_HASH) {
        show_hash(show, value, depth + 1);
    } else {
        show_object(show, value, kind, depth + 1);
    }
}
/* NOLINTEND(misc-no-recursion) */

static char *finish(struct show *show)
{
    if (fclose(show->out) == 0 && !show->failed)
        return show->text;
    free(show->text);
    return NULL;
}

char *fuzz_value_show(struct ruby_vm *vm, ruby_value value)
{
    struct show show = {.vm = vm};
    show.out = open_memstream(&show.text, &show.length);
    show_value(&show, value, 0);
    return finish(&show);
}

char *fuzz_locals_show(struct ruby_vm *vm, const struct ruby_frame *frame)
{
    struct show show = {.vm = vm};
    show.out = open_memstream(&show.text, &show.length);
    ruby_variable_list locals = {0};
    ruby_value again;
    found(&show, ruby_frame_locals(vm, frame, &locals));
    vec_each (local, &locals) {
        (void)fprintf(show.out, "%s%s=", local == locals.items ? "" : " ", local->name);
        enum ruby_lookup lookup = ruby_frame_local(vm, frame, local->name, &again);
        if (local->is_readable) {
            show_value(&show, local->value, 0);
            expect_same(&show, lookup, &again, local->value);
        } else {
            put(&show, lookup == RUBY_UNREADABLE ? "(unreadable)" : "!");
        }
    }
    vec_free(&locals);
    return finish(&show);
}
