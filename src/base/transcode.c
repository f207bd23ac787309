/* Converting text from another encoding. */
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>

enum {
    MOST_BYTES_PER_BYTE = 4
};

char *text_to_utf8(const char *encoding, const char *bytes, size_t length, size_t *size)
{
    /* A static glibc would load the host's converters, which need not be of its own version. */
    if (RBSAMPLE_STATIC)
        return NULL;
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return NULL;
    size_t room = length * MOST_BYTES_PER_BYTE;
    char *text = xcalloc(room + 1, 1);
    char *from = (char *)bytes;
    char *to = text;
    bool converted = iconv(converter, &from, &length, &to, &room) != (size_t)-1 ||
                     (errno == EINVAL && from - bytes >= TEXT_NAME_LIMIT);
    iconv_close(converter);
    *size = (size_t)(to - text);
    if (converted)
        return text;
    free(text);
    return NULL;
}
