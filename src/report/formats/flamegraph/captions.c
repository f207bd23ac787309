/* Shortening names. page/format.js does the same for the page. */
#include "captions.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"

#include <ctype.h>
#include <string.h>

/*
 * CJK and emoji take two columns. A script that the font lacks comes from another font, and may
 * too. All of those take three bytes or more in UTF-8.
 */
static size_t columns_of(char byte)
{
    uint8_t lead = (uint8_t)byte;
    return lead >= 0xe0 ? 2 : (lead & 0xc0) != 0x80;
}

static bool fits(const char *text, size_t room)
{
    size_t columns = 0;
    for (; *text && columns <= room; text++)
        columns += columns_of(*text);
    return columns <= room;
}

char *caption_cut(const char *text, size_t room)
{
    if (fits(text, room))
        return xstrdup(text);
    size_t kept = 0;
    for (size_t columns = 1; (columns += columns_of(text[kept])) <= room;)
        kept++;
    return xasprintf("%.*s…", (int)kept, text);
}

char *caption_of_name(const char *name, size_t room)
{
    if (fits(name, room))
        return xstrdup(name);
    const char *in = text_starts_with(name, "block ") ? strstr(name, " in ") : NULL;
    const char *rest = in ? in + strlen(" in ") : name;
    const char *method = rest + strcspn(rest, " #.<(/");
    if (!*method || !strchr("#.", *method) || strpbrk(method + 1, " .") ||
        islower((unsigned char)*rest) || *rest == '_') {
        const char *place = strstr(rest, " of ") ? strstr(rest, " of ") : strstr(rest, " at ");
        return caption_cut(text_base_name(place ? place + strlen(" of ") : rest), room);
    }
    const char *colon = memrchr(rest, ':', (size_t)(method - rest));
    const char *owner = colon ? colon + 1 : rest;
    int block = (int)(rest - name);
    SCOPED_FREE char *with_owner = xasprintf("%.*s%s", block, name, owner);
    SCOPED_FREE char *with_block = xasprintf("%.*s%s", block, name, method);
    SCOPED_FREE char *shortest = block ? xasprintf("{%s}", method) : xstrdup(method);
    return caption_cut(fits(with_owner, room)   ? with_owner
                       : fits(with_block, room) ? with_block
                                                : shortest,
                       room);
}
