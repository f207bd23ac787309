/* Parsing a template, and filling it from a frame. */
#include "template.h"
#include "rbsample/base/alloc.h"

#include <string.h>

/* The first `|` or `}` that is not inside a key's quotes, or the end. */
static const char *end_of_path(const char *text)
{
    for (char quote = 0; *text && (quote || !strchr("|}", *text)); text++) {
        if (*text == quote)
            quote = '\0';
        else if (!quote && (*text == '"' || *text == '\''))
            quote = *text;
    }
    return text;
}

/* `*rest` starts after the opening brace, and is moved past the closing one. */
static bool parse_value(struct template_part *part, const char **rest, struct error *error)
{
    const char *end = end_of_path(*rest);
    const char *brace = strchr(end, '}');
    if (!brace) {
        error_set(error, "`{%.200s` has no closing brace", *rest);
        return error_remedy(error, "Close it, or write {{ for a brace that is only text.");
    }
    SCOPED_FREE char *path = xstrndup(*rest, (size_t)(end - *rest));
    SCOPED_FREE char *filter = xstrndup(end, (size_t)(brace - end));
    *rest = brace + 1;
    part->filter = strcmp(filter, "|route") == 0   ? FILTER_ROUTE
                   : strcmp(filter, "|fixed") == 0 ? FILTER_FIXED
                   : strcmp(filter, "|verb") == 0  ? FILTER_VERB
                                                   : FILTER_NONE;
    if (*filter && part->filter == FILTER_NONE) {
        error_set(error, "there is no filter `%.200s`", filter + 1);
        return error_remedy(error, "The filters are `route`, `verb` and `fixed`.");
    }
    part->path = ruby_path_parse(path, error);
    return part->path != NULL;
}

bool template_parse(struct label_template *template, const char *text, struct error *error)
{
    for (;;) {
        char *literal = xcalloc(strlen(text) + 1, 1);
        vec_push(&template->parts, (struct template_part){.literal = literal});
        for (; *text && (*text != '{' || text[1] == '{'); text++) {
            text += (*text == '{' || *text == '}') && text[1] == *text;
            *literal++ = *text;
        }
        if (!*text++)
            return true;
        if (!parse_value(vec_last(&template->parts), &text, error))
            return false;
    }
}

void template_free(struct label_template *template)
{
    vec_each (part, &template->parts) {
        free(part->literal);
        if (part->path)
            ruby_path_free(part->path);
    }
    vec_free(&template->parts);
}

static void append(struct ruby_text *text, const char *bytes, size_t length)
{
    vec_reserve(&text->bytes, text->bytes.count + length + 1);
    memcpy(vec_extend(&text->bytes, length), bytes, length);
    text->bytes.items[text->bytes.count] = '\0';
    text->full_length += length;
}

static void append_value(struct template_filler *filler, enum template_filter filter)
{
    const struct ruby_text *value = &filler->value;
    if (filter == FILTER_NONE || filter == FILTER_FIXED) {
        append(&filler->text, value->bytes.items, value->bytes.count);
        filler->text.full_length += value->full_length - value->bytes.count;
        if (value->encoding == RUBY_OTHER_ENCODING)
            filler->text.encoding = RUBY_OTHER_ENCODING;
        return;
    }
    SCOPED_FREE char *filtered = filter == FILTER_ROUTE
                                     ? route_of_path(&filler->routes, value->bytes.items)
                                     : xstrdup(route_verb(value->bytes.items));
    append(&filler->text, filtered, strlen(filtered));
}

enum ruby_lookup template_fill(struct template_filler *filler,
                               const struct label_template *template,
                               const struct template_source *source, size_t limit)
{
    struct ruby_vm *vm = source->vm;
    filler->text.bytes.count = filler->text.full_length = 0;
    filler->text.encoding = RUBY_UTF_8;
    vec_each (part, &template->parts) {
        append(&filler->text, part->literal, strlen(part->literal));
        if (!part->path)
            break;
        ruby_value value = source->start;
        enum ruby_lookup found = source->frame
                                     ? ruby_path_follow(vm, part->path, source->frame, &value)
                                     : ruby_path_continue(vm, part->path, &value);
        if (found == RUBY_FOUND)
            found = (part->filter == FILTER_FIXED ? ruby_value_fixed_text : ruby_value_text)(
                vm, value, limit, &filler->value);
        if (found != RUBY_FOUND)
            return found;
        append_value(filler, part->filter);
    }
    return RUBY_FOUND;
}

bool template_starts_from(const struct label_template *template, struct ruby_vm *vm,
                          const struct ruby_frame *frame, ruby_value object)
{
    vec_each (part, &template->parts) {
        ruby_value start;
        if (part->path &&
            (ruby_path_start(vm, part->path, frame, &start) != RUBY_FOUND || start != object))
            return false;
    }
    return true;
}

void template_filler_free(struct template_filler *filler)
{
    routes_free(&filler->routes);
    vec_free(&filler->value.bytes);
    vec_free(&filler->text.bytes);
}
