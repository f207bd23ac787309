/* Parsing and printing clock times, through the C library's calendar. */
#include "rbsample/base/moment.h"
#include "rbsample/base/amount.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum {
    /* Nanoseconds since 1970 fill 63 bits in the year 2262. */
    LAST_YEAR = 2200 - 1900
};

/* "15:18", "15:18:00" or "15:18:00.250". Gives what follows, or NULL. */
static const char *parse_face(const char *text, struct tm *parts, nanoseconds *fraction)
{
    const char *rest = strptime(text, "%H:%M", parts);
    if (!rest || *rest != ':')
        return rest;
    rest = strptime(rest, ":%S", parts);
    if (!rest || (*rest != '.' && *rest != ',') || !isdigit((unsigned char)rest[1]))
        return rest;
    for (nanoseconds unit = SECOND / 10; isdigit((unsigned char)*++rest); unit /= 10)
        *fraction += unit * (nanoseconds)(*rest - '0');
    return rest;
}

static bool parse_date_and_time(const char *text, nanoseconds *time)
{
    struct tm parts = {.tm_isdst = -1};
    nanoseconds fraction = 0;
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    if (rest && *rest && strchr("Tt ", *rest))
        rest = parse_face(rest + 1, &parts, &fraction);
    if (!rest || parts.tm_year > LAST_YEAR)
        return false;
    rest += *rest == ' ';
    struct tm zone = {0};
    bool is_local = !*rest;
    if (!is_local && strcmp(rest, "UTC") != 0 && (!(rest = strptime(rest, "%z", &zone)) || *rest))
        return false;
    int day = parts.tm_mday;
    time_t seconds = is_local ? mktime(&parts) : timegm(&parts) - zone.tm_gmtoff;
    *time = (nanoseconds)seconds * SECOND + fraction;
    /* Both functions would take the 31st of February for a day in March. */
    return seconds > 0 && parts.tm_mday == day;
}

bool moment_parse(const char *text, struct moment *moment)
{
    struct tm parts = {0};
    *moment = (struct moment){MOMENT_OFFSET, 0};
    if (amount_parse_duration(text, &moment->value))
        return true;
    *moment = (struct moment){MOMENT_TIME_OF_DAY, 0};
    const char *rest = parse_face(text, &parts, &moment->value);
    if (rest && !*rest) {
        moment->value +=
            (nanoseconds)((parts.tm_hour * 60 + parts.tm_min) * 60 + parts.tm_sec) * SECOND;
        return true;
    }
    moment->kind = MOMENT_UNIX;
    return parse_date_and_time(text, &moment->value);
}

static nanoseconds on_day(nanoseconds time_of_day, nanoseconds reference, int days_later)
{
    time_t seconds = (time_t)(reference / SECOND);
    int face = (int)(time_of_day / SECOND);
    struct tm parts = {0};
    localtime_r(&seconds, &parts);
    parts.tm_mday += days_later;
    parts.tm_hour = face / 3600;
    parts.tm_min = face / 60 % 60;
    parts.tm_sec = face % 60;
    parts.tm_isdst = -1;
    seconds = mktime(&parts);
    return seconds > 0 ? (nanoseconds)seconds * SECOND + time_of_day % SECOND : 0;
}

nanoseconds moment_resolve(struct moment moment, nanoseconds first, nanoseconds last)
{
    if (moment.kind != MOMENT_TIME_OF_DAY)
        return moment.kind == MOMENT_OFFSET ? first + moment.value : moment.value;
    nanoseconds best = 0;
    nanoseconds least = UINT64_MAX;
    for (int days_later = -1; days_later <= 1; days_later++) {
        nanoseconds time = on_day(moment.value, first, days_later);
        nanoseconds distance = time < first ? first - time : time > last ? time - last : 0;
        if (distance < least) {
            best = time;
            least = distance;
        }
    }
    return best;
}

struct moment_text moment_text(nanoseconds time)
{
    struct moment_text shown;
    char face[32] = "";
    char zone[16] = "";
    time_t seconds = (time_t)(time / SECOND);
    struct tm parts;
    if (localtime_r(&seconds, &parts)) {
        (void)strftime(face, sizeof face, "%F %T", &parts);
        (void)strftime(zone, sizeof zone, "%Z", &parts);
    }
    (void)snprintf(shown.text, sizeof shown.text, "%s.%03u %s", face,
                   (unsigned)(time % SECOND / MILLISECOND), zone);
    return shown;
}
