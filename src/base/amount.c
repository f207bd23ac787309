/* Numbers with units. */
#include "rbsample/base/amount.h"
#include "rbsample/base/alloc.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct unit {
    const char *suffix;
    uint64_t scale;
};

/* A plain decimal number, then one of the units. strtod alone would take signs, hex and "nan". */
static bool parse_amount(const char *text, const struct unit *units, uint64_t *amount)
{
    size_t length = strspn(text, "0123456789.");
    char *end;
    double number = strtod(text, &end);
    if (length == 0 || end != text + length)
        return false;
    for (; units->suffix; units++) {
        double scaled = number * (double)units->scale;
        if (strcasecmp(end, units->suffix) == 0 && scaled < 0x1p62) {
            *amount = (uint64_t)(2 * scaled + 1) / 2;
            return true;
        }
    }
    return false;
}

bool amount_parse_duration(const char *text, nanoseconds *duration)
{
    static const struct unit units[] = {{"", SECOND},       {"ms", MILLISECOND},  {"s", SECOND},
                                        {"m", 60 * SECOND}, {"h", 3600 * SECOND}, {0}};
    return parse_amount(text, units, duration);
}

static const struct unit size_units[] = {{"", 1},           {"K", 1ULL << 10}, {"M", 1ULL << 20},
                                         {"G", 1ULL << 30}, {"T", 1ULL << 40}, {0}};

bool amount_parse_size(const char *text, uint64_t *size)
{
    return parse_amount(text, size_units, size);
}

char *amount_format_size(uint64_t size)
{
    const struct unit *unit = size_units;
    while (unit[1].suffix && size % unit[1].scale == 0)
        unit++;
    return xasprintf("%" PRIu64 "%s", size / unit->scale, *unit->suffix ? unit->suffix : " bytes");
}
