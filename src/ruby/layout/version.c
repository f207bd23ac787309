/* Which release of CRuby an image is, if any. */
#include "rbsample/base/alloc.h"
#include "rbsample/ruby/layout.h"

#include <stdio.h>

enum {
    LARGEST_SEGMENT = 64 << 20,
    LONGEST_DESCRIPTION = 64
};

static bool read_variable(struct elf_image *image, const struct elf_symbol *symbol, char *version,
                          size_t size)
{
    if (symbol->size == 0 || symbol->size > size ||
        !elf_image_read(image, symbol->address, version, symbol->size))
        return false;
    version[symbol->size - 1] = '\0';
    return *version && version[strspn(version, "0123456789.")] == '\0';
}

/* RUBY_DESCRIPTION begins like "ruby 3.1.2p20 (2022-04-12" or "ruby 3.3.8 (2025-04-09". */
static bool parse_description(const char *text, char *version, size_t size)
{
    char start[LONGEST_DESCRIPTION];
    char number[16];
    char year[5];
    (void)snprintf(start, sizeof start, "%.*s", (int)sizeof start - 1, text);
    return sscanf(start, "ruby %15[0-9.]%*[ a-z0-9](%4[0-9]", number, year) == 2 &&
           (size_t)snprintf(version, size, "%s", number) < size;
}

static bool find_description(struct elf_image *image, char *version, size_t size)
{
    size_t count;
    const struct elf_segment *segments = elf_image_segments(image, &count);
    for (const struct elf_segment *segment = segments; segment < segments + count; segment++) {
        if (segment->writable || segment->size > LARGEST_SEGMENT)
            continue;
        SCOPED_FREE char *bytes = xcalloc(segment->size + 1, 1);
        const char *end = bytes + segment->size;
        if (!elf_image_read(image, segment->address, bytes, segment->size))
            continue;
        for (const char *at = bytes; (at = memmem(at, (size_t)(end - at), "ruby ", 5)); at++) {
            if (parse_description(at, version, size))
                return true;
        }
    }
    return false;
}

bool ruby_image_version(struct elf_image *image, char *version, size_t size)
{
    struct elf_symbol symbol;
    if (elf_image_find_exported(image, "ruby_version", &symbol))
        return read_variable(image, &symbol, version, size);
    return elf_image_is_standalone(image) && find_description(image, version, size);
}
