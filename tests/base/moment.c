/* Clock times. The expected Unix times are from `date +%s`. */
#include "rbsample/base/moment.h"
#include "support/support.h"

static const nanoseconds NOON = 1772366400 * SECOND; /* 2026-03-01 12:00 UTC */
static const nanoseconds HOUR = 3600 * SECOND;

static nanoseconds resolved(const char *text, nanoseconds first, nanoseconds last)
{
    struct moment moment;
    cr_assert(moment_parse(text, &moment), "%s", text);
    return moment_resolve(moment, first, last);
}

Test(moment, is_read_in_each_form)
{
    setenv("TZ", "CET-1", 1);
    tzset();
    for (const char *const *text = ARGS("1h", "13:00", "13:00:00", "2026-03-01T13:00:00",
                                        "2026-03-01 13:00", "2026-03-01T12:00:00Z",
                                        "2026-03-01T07:00:00-05:00", "2026-03-01 12:00:00.000 UTC");
         *text; text++)
        cr_expect_eq(resolved(*text, NOON - HOUR, NOON), NOON, "%s", *text);
    cr_expect_eq(resolved("13:00:01.25", NOON, NOON), NOON + 1250 * MILLISECOND);
    cr_expect_str_eq(moment_text(NOON + 7 * MILLISECOND).text, "2026-03-01 13:00:00.007 CET");
}

Test(moment, of_the_day_is_the_one_nearest_the_recording)
{
    setenv("TZ", "UTC0", 1);
    tzset();
    nanoseconds late = NOON + 11 * HOUR;
    cr_expect_eq(resolved("00:30", late, late), NOON + 12 * HOUR + HOUR / 2);
    cr_expect_eq(resolved("22:00", late, late), NOON + 10 * HOUR);
    cr_expect_eq(resolved("22:00", late, late + 24 * HOUR), NOON + 34 * HOUR);
    cr_expect_eq(resolved("23:00", NOON - 12 * HOUR, NOON - 12 * HOUR), NOON - 13 * HOUR);
}

Test(moment, that_is_no_time_is_refused)
{
    struct moment moment;
    for (const char *const *text =
             ARGS("", "noon", "24:00", "12:60", "12:00:00x", "12:", "2026-02-31", "2026-03-01T",
                  "2026-03-01T12:00 Mars", "9999-01-01");
         *text; text++)
        cr_expect_not(moment_parse(*text, &moment), "%s", *text);
}
