/* Telling a missed estimate from a broken fact, and logging each retry for scripts/test. */
#include "support/measure.h"
#include "rbsample/base/text.h"
#include "support/test.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ATTEMPTS = 3
};

static struct {
    int attempt; /* zero unless the test is a measured one */
    bool has_estimate;
    bool is_alone;
    const char *first_miss; /* of this attempt */
} current;

struct measure_range measure_around(double expected, double tolerance)
{
    return (struct measure_range){expected - tolerance, expected + tolerance};
}

struct measure_range measure_above(double bound)
{
    return (struct measure_range){nextafter(bound, INFINITY), INFINITY};
}

struct measure_range measure_below(double bound)
{
    return (struct measure_range){-INFINITY, nextafter(bound, -INFINITY)};
}

bool measure_expect(struct measured measured, struct measure_range range, const char *file,
                    int line)
{
    bool is_estimate = !measured.is_count && range.least < range.most;
    bool is_absent = measured.value == 0 || isnan(measured.value);
    bool met = measured.value >= range.least && measured.value <= range.most;
    current.has_estimate |= is_estimate;
    cr_expect(!is_estimate || current.attempt > 0, "%s:%d: only a MEASURED_TEST may estimate %s",
              text_base_name(file), line, measured.name);
    const char *message = test_format(
        "%s:%d: %s is %.2f, not %.2f to %.2f\n%.3500s", text_base_name(file), line, measured.name,
        measured.value, range.least, range.most, measured.detail ? measured.detail : "");
    if (met || !is_estimate || is_absent || current.attempt == 0 || current.attempt == ATTEMPTS) {
        cr_expect(met, "%s", message);
        return met;
    }
    if (!current.first_miss)
        current.first_miss = message;
    /* Not through cr_log_warn, since one of those fails the whole suite. */
    (void)fprintf(stderr, "[WARN] %s::%s will be measured again: %.600s\n",
                  criterion_current_test->category, criterion_current_test->name, message);
    return false;
}

/* Even at idle priority, a compiler delays the wake-ups of a sampler and of its target. */
static void signal_background(int signal)
{
    const char *text = getenv("RBSAMPLE_BACKGROUND_GROUP");
    long group = text ? strtol(text, NULL, 10) : 0;
    if (group > 1)
        killpg((pid_t)group, signal);
}

void measure_alone(void)
{
    current.is_alone = true;
    signal_background(SIGSTOP);
}

bool measure_next_attempt(void)
{
    if (current.attempt > 0) {
        cr_expect(current.has_estimate, "this test estimates nothing, so make it a plain Test");
        if (!current.first_miss) {
            if (current.is_alone)
                signal_background(SIGCONT);
            return false;
        }
        measure_alone();
        test_log("RBSAMPLE_RETRY_LOG",
                 test_format("%s/%s: %.*s", criterion_current_test->category,
                             criterion_current_test->name, (int)strcspn(current.first_miss, "\n"),
                             current.first_miss));
        test_start_afresh();
    }
    current.first_miss = NULL;
    current.attempt++;
    return true;
}
