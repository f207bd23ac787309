/* Rounding and naming figures. */
#include "rbsample/report/output/phrase.h"

#include <inttypes.h>
#include <stdio.h>

struct phrase phrase_of_time(nanoseconds time)
{
    struct phrase phrase;
    double milliseconds = (double)time / (double)MILLISECOND;
    if (milliseconds >= 999.5)
        (void)snprintf(phrase.text, sizeof phrase.text, "%.*f s", milliseconds < 9995 ? 2 : 1,
                       milliseconds / 1000);
    else
        (void)snprintf(phrase.text, sizeof phrase.text, "%.*f ms",
                       time > 0 && milliseconds < 9.95 ? 1 : 0, milliseconds);
    return phrase;
}

struct phrase phrase_of_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct phrase phrase = {0};
    char *next = phrase.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits[i];
    }
    return phrase;
}

struct phrase phrase_of_amount(enum profile_unit unit, uint64_t amount)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    if (unit == UNIT_TIME)
        return phrase_of_time(amount);
    if (unit == UNIT_OBJECTS && amount < 10000)
        return phrase_of_count(amount);
    size_t prefix = 0;
    double scaled = (double)amount;
    for (; scaled >= 999.5; prefix++)
        scaled /= 1000;
    int decimals = prefix == 0 || scaled >= 99.95 ? 0 : scaled >= 9.995 ? 1 : 2;
    struct phrase phrase;
    (void)snprintf(phrase.text, sizeof phrase.text, "%.*f %s%s", decimals, scaled, prefixes[prefix],
                   unit == UNIT_BYTES ? "B" : "");
    return phrase;
}

double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100 * (double)part / (double)whole : 0;
}

const char *measure_phrase(enum profile_measure measure)
{
    static const char *const phrases[MEASURE_COUNT] = {
        [MEASURE_WALL] = "Wall time",
        [MEASURE_CPU] = "CPU time",
        [MEASURE_GVL_WAIT] = "Waiting for the GVL",
        [MEASURE_GVL_BLAME] = "Others' waiting for the GVL",
        [MEASURE_GC] = "GC time",
        [MEASURE_ALLOCATIONS] = "Allocated objects",
        [MEASURE_ALLOCATED_BYTES] = "Allocated slots",
        [MEASURE_RETAINED] = "Retained memory",
        [MEASURE_RETAINED_OBJECTS] = "Retained objects",
        [MEASURE_UNEXAMINED] = "Memory that no GC has examined",
        [MEASURE_RESIDENT] = "Growth of the resident size",
    };
    return phrases[measure];
}
