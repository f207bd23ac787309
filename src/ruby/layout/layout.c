/* The table of layout fields, and the rules that every layout keeps. */
#include "rbsample/base/alloc.h"
#include "table.h"

#include <stdlib.h>
#include <string.h>

#define NEED_REQUIRED .is_required = true
#define NEED_OPTIONAL .fallback = LAYOUT_ABSENT
#define NEED_DEFAULT(value) .fallback = (value)

const struct layout_field layout_fields[] = {
#define FIELD(group, name, kind, need, sources)                                             \
    {#group "." #name, sources, offsetof(struct ruby_layout, group##_##name), FIELD_##kind, \
     NEED_##need},
    RUBY_LAYOUT_FIELDS(FIELD)
#undef FIELD
};
const size_t layout_field_count = ARRAY_COUNT(layout_fields);

layout_value layout_get(const struct ruby_layout *layout, const struct layout_field *field)
{
    layout_value value;
    memcpy(&value, (const char *)layout + field->position, sizeof value);
    return value;
}

bool layout_set(struct ruby_layout *layout, const struct layout_field *field, int64_t value)
{
    static const int64_t largest[] = {
        [FIELD_OFFSET] = LAYOUT_LARGEST_STRUCT - sizeof(uint64_t),
        [FIELD_SIZE] = LAYOUT_LARGEST_STRUCT,
        [FIELD_BIT] = (LAYOUT_LARGEST_STRUCT - sizeof(uint64_t)) * 8,
        [FIELD_CONSTANT] = INT32_MAX,
        [FIELD_SINCE] = 1,
    };
    bool absent = value == LAYOUT_ABSENT && !field->is_required;
    if (!absent && (value < (field->kind == FIELD_SIZE ? 1 : 0) || value > largest[field->kind]))
        return false;
    layout_value narrow = absent ? field->fallback : (layout_value)value;
    memcpy((char *)layout + field->position, &narrow, sizeof narrow);
    return true;
}

void layout_list_field(char **list, const char *before, const struct layout_field *field)
{
    SCOPED_FREE char *earlier = *list;
    *list = xasprintf("%s%s%s (%.*s)", earlier, before, field->name,
                      (int)strcspn(field->sources, "|"), field->sources);
}

static bool fits(layout_value offset, layout_value size)
{
    return offset >= 0 && offset + (layout_value)sizeof(uint64_t) <= size;
}

bool layout_is_coherent(const struct ruby_layout *layout, struct error *error)
{
    const struct ruby_layout *l = layout;
    if (!fits(l->frame_pc, l->frame_size) || !fits(l->frame_iseq, l->frame_size) ||
        !fits(l->frame_ep, l->frame_size) || l->frame_size > 128)
        return error_set(error, "its frame.* fields do not fit together");
    if (l->vm_ractors >= 0 && (l->vm_ractor_count | l->ractor_node | l->ractor_main_thread) < 0)
        return error_set(error, "it has vm.ractors but not the other Ractor fields");
    if (l->fiber_resumer >= 0 && l->fiber_resumer < l->fiber_ec)
        return error_set(error, "its fiber.* fields do not fit together");
    if (!l->string_embedded_length_mask || !l->array_embedded_length_mask)
        return error_set(error, "it has an embedded_length_mask of zero");
    bool by_field = (l->klass_path | l->klass_path_is_permanent | l->klass_attached) >= 0;
    bool by_shape = (l->klass_variables | l->vm_shapes | l->shape_size | l->shape_name |
                     l->shape_next_index | l->shape_parent) >= 0;
    if (l->klass_path >= 0 ? !by_field : !(by_shape || l->klass_variable_table >= 0))
        return error_set(error, "it has no way to reach a class's name");
    return true;
}

bool layout_remedy(struct error *error)
{
    return error_remedy(error,
                        "Install this Ruby's debug symbols. Or, where a build of the same Ruby has "
                        "them, run `rbsample layout LIBRUBY > FILE`, and pass --layout FILE here.");
}

int ruby_version_series(const char *version)
{
    char *dot;
    unsigned long major = strtoul(version, &dot, 10) % 1000;
    unsigned long minor = *dot == '.' ? strtoul(dot + 1, NULL, 10) % 100 : 0;
    return (int)(major * 100 + minor);
}

const char *ruby_layout_source_name(enum ruby_layout_source source)
{
    static const char *const names[] = {"dwarf", "builtin", "file"};
    return names[source];
}
