/*
 * Ruby's label is the name of a method that has an owner. Other labels say too little or too much:
 *
 *     _app_views_orders_index_html_erb___7728_7080    orders/index.html.erb
 *     <top (required)>                                <top (required)> of routes.rb
 *     block in <class:OrderTest>                      block in <class:OrderTest> at
 * order_test.rb:12
 *
 * Blocks in `<main>` and methods of anonymous classes get a place only if others have their label.
 */
#include "naming.h"
#include "loading.h"

#include <string.h>

#define DIGITS "0123456789"

enum {
    /* Past this many files of one name, the rest are not compared with each other. */
    MOST_NAMESAKES = 256
};

enum label_kind {
    LABEL_OWNED,     /* Foo#bar */
    LABEL_TEMPLATE,  /* the method that a template was compiled into */
    LABEL_BODY,      /* of a file, a class or a module */
    LABEL_OWNERLESS, /* <main>, or a method of an anonymous class */
};

/* What follows "block in " or "block (2 levels) in ". */
static const char *base_label(const char *label)
{
    const char *in = text_starts_with(label, "block ") ? strstr(label, " in ") : NULL;
    return in ? in + strlen(" in ") : label;
}

/* Less the "__HASH_ID" that ends Rails's method for a template, or the "_ID" that ends Tilt's. */
static size_t stem_length(const char *label)
{
    size_t length = strlen(label);
    size_t stem = length;
    while (stem > 0 && strchr(DIGITS "_", label[stem - 1]))
        stem--;
    if (stem == length || label[length - 1] == '_')
        return length;
    if (stem >= strlen("__tilt") && text_starts_with(label + stem - strlen("__tilt"), "__tilt_"))
        return stem;
    const char *hash = strstr(label + stem, "__");
    return hash && strchr(hash + strspn(hash, "_"), '_') ? (size_t)(hash - label) : length;
}

static bool is_ruby_file(const struct strings *strings, const struct profile_func *func)
{
    return text_ends_with(strings_text(strings, func->path), ".rb");
}

static enum label_kind kind_of(const struct strings *strings, const struct profile_func *func)
{
    const char *label = base_label(strings_text(strings, func->label));
    if (func->kind != FUNC_RUBY || !func->path)
        return LABEL_OWNED;
    if (label[stem_length(label)] && (*label == '_' || !is_ruby_file(strings, func)))
        return LABEL_TEMPLATE;
    if (strcmp(label, "<top (required)>") == 0 || strcmp(label, "singleton class") == 0 ||
        text_starts_with(label, "<class:") || text_starts_with(label, "<module:"))
        return LABEL_BODY;
    return strpbrk(label, "#.") ? LABEL_OWNED : LABEL_OWNERLESS;
}

/* The end of a path that is the same wherever the application or the gem is installed. */
static const char *shortest_name(const char *path)
{
    const char *view = NULL;
    for (const char *at = path; (at = strstr(at, "/views/")); at++)
        view = at + strlen("/views/");
    const char *feature = profile_library_feature(path);
    if (feature || (view && !text_ends_with(path, ".rb")))
        return feature ? feature : view;
    return text_base_name(path);
}

static const char *with_more_folders(const char *path, unsigned count)
{
    const char *name = shortest_name(path);
    for (; count > 0 && name > path; count--) {
        const char *slash = memrchr(path, '/', (size_t)(name - 1 - path));
        name = slash ? slash + 1 : path;
    }
    return name;
}

static string_id stem_of(struct strings *strings, const struct profile_func *func,
                         enum label_kind kind)
{
    if (kind != LABEL_TEMPLATE)
        return func->label;
    const char *label = strings_text(strings, func->label);
    SCOPED_FREE char *stem = xstrndup(label, stem_length(label));
    return strings_intern(strings, stem, NULL);
}

/* A template's label holds its folder, so templates are grouped by their files alone. */
static struct namesakes *file_group(struct func_namer *namer, struct strings *strings,
                                    const struct profile_func *func, enum label_kind kind)
{
    const char *file = shortest_name(strings_text(strings, func->path));
    struct namesake_key key = {kind == LABEL_TEMPLATE ? 0 : func->label,
                               strings_intern(strings, file, NULL)};
    return table_put(&namer->groups, &key, NULL);
}

static struct namesakes *label_group(struct func_namer *namer, const struct profile_func *func)
{
    struct namesake_key key = {.stem = func->label};
    return table_put(&namer->groups, &key, NULL);
}

static void add_path(struct namesakes *group, string_id path)
{
    vec_each (known, &group->paths) {
        if (*known == path)
            return;
    }
    if (group->paths.count < MOST_NAMESAKES)
        vec_push(&group->paths, path);
}

void func_namer_note(struct func_namer *namer, struct strings *strings, struct profile_func *func)
{
    enum label_kind kind = kind_of(strings, func);
    if (kind == LABEL_OWNED)
        return;
    add_path(file_group(namer, strings, func, kind), func->path);
    if (kind == LABEL_OWNERLESS) {
        struct namesakes *group = label_group(namer, func);
        if (!group->first.path)
            group->first = (struct namesake){func->path, func->line};
        group->is_shared |= group->first.path != func->path ||
                            (group->first.line != func->line &&
                             strcmp(strings_text(strings, func->label), "<main>") != 0);
    } else if (kind == LABEL_TEMPLATE) {
        struct template_key key = {stem_of(strings, func, kind), func->path};
        struct template_label *known = table_put(&namer->templates, &key, NULL);
        if (!known->label)
            known->label = func->label;
        func->name = func->label = known->label;
    }
}

static void tell_apart(struct namesakes *group, const char *one, const char *other)
{
    while (strcmp(with_more_folders(one, group->more_folders),
                  with_more_folders(other, group->more_folders)) == 0)
        group->more_folders++;
}

void func_namer_end_recording(struct func_namer *namer, const struct strings *strings)
{
    vec_each (group, &namer->groups) {
        for (size_t i = 0; i < group->paths.count; i++) {
            for (size_t j = 0; j < i; j++)
                tell_apart(group, strings_text(strings, group->paths.items[i]),
                           strings_text(strings, group->paths.items[j]));
        }
        group->paths.count = 0;
        group->first.path = 0;
    }
}

/* The caller frees it. */
static char *place_of(const char *path, unsigned more_folders)
{
    const char *name = with_more_folders(path, more_folders);
    bool lost_opening = name != path && text_starts_with(path, "(eval at ");
    return xasprintf("%s%s", lost_opening ? "(eval at " : "", name);
}

/* The caller frees it. NULL if the label will do. */
static char *name_of(struct func_namer *namer, struct strings *strings,
                     const struct profile_func *func)
{
    enum label_kind kind = kind_of(strings, func);
    if (kind == LABEL_OWNED || (kind == LABEL_OWNERLESS && !label_group(namer, func)->is_shared))
        return NULL;
    const char *label = strings_text(strings, func->label);
    const char *base = base_label(label);
    SCOPED_FREE char *place = place_of(strings_text(strings, func->path),
                                       file_group(namer, strings, func, kind)->more_folders);
    /* A template that is written inside a Ruby file has no file to be named by. */
    if (kind == LABEL_TEMPLATE && is_ruby_file(strings, func))
        return xstrndup(label, stem_length(label));
    if (kind == LABEL_TEMPLATE)
        return xasprintf("%.*s%s", (int)(base - label), label, place);
    if (*label == '<' || !func->line)
        return xasprintf("%s of %s", label, place);
    return xasprintf("%s at %s:%d", label, place, func->line);
}

static bool is_main(const struct profile *profile, const struct profile_func *func)
{
    return strcmp(profile_text(profile, func->label), "<main>") == 0;
}

static bool has_ruby_caller(const struct profile *profile, stack_id stack)
{
    do
        stack = profile->stacks.items[stack].caller;
    while (stack && profile_stack_func(profile, stack)->kind == FUNC_NATIVE);
    return stack != 0;
}

void func_namer_apply(struct func_namer *namer, struct profile *profile)
{
    /* A script's `<main>` keeps its name. Evals and Bootsnap make other frames with that label. */
    SCOPED_FREE bool *is_script = xcalloc(profile->funcs.count, sizeof *is_script);
    for (stack_id stack = 1; stack < profile->stacks.count; stack++) {
        if (is_main(profile, profile_stack_func(profile, stack)) &&
            !has_ruby_caller(profile, stack))
            is_script[profile_stack_frame(profile, stack)->func] = true;
    }
    for (func_id id = 1; id < profile->funcs.count; id++) {
        struct profile_func *func = &profile->funcs.items[id];
        SCOPED_FREE char *name = is_script[id] ? NULL : name_of(namer, &profile->strings, func);
        if (name)
            func->name = strings_intern(&profile->strings, name, NULL);
    }
}

void func_namer_free(struct func_namer *namer)
{
    vec_each (group, &namer->groups)
        vec_free(&group->paths);
    table_free(&namer->groups);
    table_free(&namer->templates);
}

bool profile_func_is_named(const struct profile *profile, const struct profile_func *func,
                           const char *name)
{
    if (strcmp(profile_text(profile, func->name), name) == 0)
        return true;
    if (func->label == func->name)
        return false;
    const char *label = profile_text(profile, func->label);
    if (kind_of(&profile->strings, func) != LABEL_TEMPLATE)
        return strcmp(label, name) == 0;
    size_t stem = stem_length(label);
    return stem_length(name) == stem && strncmp(label, name, stem) == 0;
}
