/* Layouts as JSON: what `rbsample layout` prints, `--layout` reads and layouts/ holds. */
#include "rbsample/base/alloc.h"
#include "rbsample/base/file.h"
#include "rbsample/base/text.h"
#include "table.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>

enum {
    FORMAT = 1,
    LARGEST_FILE = 1 << 20
};

DEFINE_SCOPED(json_t, json_decref)

char *ruby_layout_print(const struct ruby_layout *layout)
{
    json_t *fields = json_object();
    for (size_t i = 0; i < layout_field_count; i++) {
        layout_value value = layout_get(layout, &layout_fields[i]);
        if (value != LAYOUT_ABSENT)
            json_object_set_new(fields, layout_fields[i].name, json_integer(value));
    }
    SCOPED(json_decref_scoped)
    json_t *root = json_pack("{si ss ss ss* ss* so}", "format", FORMAT, "source",
                             ruby_layout_source_name(layout->source), "ruby", layout->version,
                             "arch", layout->arch ? layout->arch->name : NULL, "libc",
                             c_library_name(layout->libc), "fields", fields);
    return json_dumps(root, JSON_INDENT(2));
}

static bool read_fields(const json_t *fields, struct ruby_layout *layout, struct error *error)
{
    for (size_t i = 0; i < layout_field_count; i++) {
        const struct layout_field *field = &layout_fields[i];
        const json_t *value = json_object_get(fields, field->name);
        if (!value && !layout_set(layout, field, LAYOUT_ABSENT))
            return error_set(error, "it lacks the field %s", field->name);
        if (value &&
            !(json_is_integer(value) && layout_set(layout, field, json_integer_value(value))))
            return error_set(error, "its field %s has an impossible value", field->name);
    }
    return layout_is_coherent(layout, error);
}

bool ruby_layout_parse(const char *text, size_t length, struct ruby_layout *layout,
                       struct error *error)
{
    /* This drops a byte-order mark, and keeps stray bytes out of the parser's messages. */
    SCOPED_FREE char *clean = text_clean_source(text, length);
    json_error_t failure;
    SCOPED(json_decref_scoped) json_t *root = json_loads(clean, JSON_REJECT_DUPLICATES, &failure);
    if (!root)
        return error_set(error, "line %d is not JSON: %s", failure.line, failure.text);

    json_int_t format = json_integer_value(json_object_get(root, "format"));
    const char *version = json_string_value(json_object_get(root, "ruby"));
    const json_t *fields = json_object_get(root, "fields");
    if (format > FORMAT)
        return error_set(error, "it has format %lld, from a newer rbsample", format);
    if (format != FORMAT || !version || !json_is_object(fields))
        return error_set(error, "it lacks \"format\", \"ruby\" or \"fields\"");
    if (strlen(version) >= sizeof layout->version || version[strspn(version, "0123456789.")])
        return error_set(error, "its \"ruby\" is not a version number");

    const json_t *arch = json_object_get(root, "arch");
    *layout = (struct ruby_layout){
        .source = LAYOUT_FILE,
        .arch = json_is_string(arch) ? arch_named(json_string_value(arch)) : NULL};
    if (arch && !layout->arch)
        return error_set(error, "its \"arch\" is not a processor that rbsample knows");
    const json_t *libc = json_object_get(root, "libc");
    for (enum c_library each = LIBC_GNU; json_is_string(libc) && each <= LIBC_MUSL; each++) {
        if (strcmp(json_string_value(libc), c_library_name(each)) == 0)
            layout->libc = each;
    }
    if (libc && !layout->libc)
        return error_set(error, "its \"libc\" is neither \"gnu\" nor \"musl\"");
    (void)snprintf(layout->version, sizeof layout->version, "%s", version);
    return read_fields(fields, layout, error);
}

bool ruby_layout_load(const char *path, struct ruby_layout *layout, struct error *error)
{
    size_t length = 0;
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    SCOPED_FREE char *text = fd < 0 ? NULL : file_read_all(fd, LARGEST_FILE, &length);
    if (!text)
        error_set(error, "cannot read the layout %s: %s", path, strerror(errno));
    else if (ruby_layout_parse(text, length, layout, error))
        return true;
    else
        error_set(error, "%s is not a usable layout: %s", path, error->cause);
    return error_remedy(error, "Make one with `rbsample layout LIBRUBY > FILE`, from a copy of "
                               "this Ruby that has debug information.");
}
