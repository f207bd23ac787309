/* Making and recognising the names of a daemon's files. */
#include "rbsample/profile/window/names.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define DATE_FORMAT "%Y%m%dT%H%M%S."

char *name_make(const char *folder, const char *kind, nanoseconds time)
{
    time_t seconds = (time_t)(time / SECOND);
    struct tm parts;
    char date[32];
    strftime(date, sizeof date, DATE_FORMAT, gmtime_r(&seconds, &parts));
    SCOPED_FREE char *stem =
        xasprintf("%s-%s%03uZ", kind, date, (unsigned)(time % SECOND / MILLISECOND));
    unsigned checksum = (unsigned)(XXH3_64bits(stem, strlen(stem)) & 0xffffff);
    return xasprintf("%s/%s-%06x.rbsample", folder, stem, checksum);
}

bool name_parse(const char *path, const char *kind, nanoseconds *time)
{
    const char *name = text_base_name(path);
    const char *dash = strchr(name, '-');
    struct tm parts = {0};
    const char *fraction = dash ? strptime(dash + 1, DATE_FORMAT, &parts) : NULL;
    if (!fraction)
        return false;
    *time = (nanoseconds)timegm(&parts) * SECOND + strtoull(fraction, NULL, 10) * MILLISECOND;
    SCOPED_FREE char *ours = name_make("", kind, *time);
    return strcmp(text_base_name(ours), name) == 0;
}
