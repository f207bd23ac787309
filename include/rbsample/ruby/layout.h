/* Where one build of CRuby keeps the things that we read. */
#pragma once

#include "rbsample/arch/arch.h"
#include "rbsample/elf/image.h"
#include "rbsample/ruby/layout_fields.h"

enum ruby_layout_source {
    LAYOUT_DWARF,
    LAYOUT_BUILTIN,
    LAYOUT_FILE
};

/* An offset, a size or a constant, as layout_fields.h says; or LAYOUT_ABSENT. */
typedef int32_t layout_value;
enum {
    LAYOUT_ABSENT = -1
};

/* No offset or size is larger, so that any struct can be copied to a buffer of fixed size. */
enum {
    LAYOUT_LARGEST_STRUCT = 4096
};

struct ruby_layout {
    enum ruby_layout_source source;
    char version[32];        /* of the Ruby that it was taken from */
    const struct arch *arch; /* likewise; NULL if its file does not say */
    enum c_library libc;     /* likewise */
#define FIELD(group, name, kind, need, sources) layout_value group##_##name;
    RUBY_LAYOUT_FIELDS(FIELD)
#undef FIELD
};

typedef VEC(struct ruby_layout) ruby_layout_list;

/* The release that an image says it is, such as "3.4.8". False if it is not CRuby. */
bool ruby_image_version(struct elf_image *image, char *version, size_t size);

/*
 * Appends the layouts to try for an image: the one from its DWARF, or else the built-in ones. Fails
 * if there is none. Sets `warning` if the image has DWARF for the VM that could not be used, and
 * otherwise makes its cause empty.
 */
bool ruby_layouts_for_image(struct elf_image *image, ruby_layout_list *candidates,
                            struct error *warning, struct error *error);

/* Appends the built-in layouts for the version, processor and libc of `like`, the likeliest first.
 */
void ruby_layout_candidates(const struct ruby_layout *like, ruby_layout_list *candidates);
/*
 * A clause such as ": it has no page.start (heap_page.start)", which the caller frees; or "". It
 * names the fields in `groups`, such as "page.", that the nearest built-in layout has and this
 * lacks.
 */
char *ruby_layout_gaps(const struct ruby_layout *layout, const char *const *groups);

bool ruby_layout_load(const char *path, struct ruby_layout *layout, struct error *error);
bool ruby_layout_parse(const char *text, size_t length, struct ruby_layout *layout,
                       struct error *error);
/* JSON, which the caller frees. */
char *ruby_layout_print(const struct ruby_layout *layout);
/* "dwarf", "builtin" or "file". */
const char *ruby_layout_source_name(enum ruby_layout_source source);
