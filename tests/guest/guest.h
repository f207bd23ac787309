/*
 * Running a job in an emulated machine, through scripts/guest.
 *
 * A boot takes seconds, so one job runs many steps, and the test looks at them afterwards. A guest
 * may be very slow: its jobs wait for conditions, and its tests expect no share and no rate.
 */
#pragma once

#include "support/harness.h"

struct guest {
    const char *kernel;         /* "6.1-amd64": a name that scripts/fetch gives */
    const char *root;           /* "debian-12-amd64" */
    const char *rbsample;       /* the binary on the job's PATH, or NULL for this build's */
    const char *const *options; /* for scripts/guest, or NULL */
};

/*
 * Runs shell commands there, after fixtures/guest/steps.sh, and gives what they printed. They must
 * succeed. Their folder, /job, is copied to the test's own, so the test reads their files as it
 * does any.
 */
const char *guest_run(struct guest guest, const char *commands);
/* child_succeed, for a command with a time limit of its own that is longer than a test's. */
const char *guest_finish(struct child *machine);
/* What came of the job's `step NAME COMMAND...`. */
struct outcome guest_step(const char *name);
/* The same, and fails unless the status is 0. */
struct outcome guest_step_succeeded(const char *name);

/* Whether RBSAMPLE_TEST_GUESTS=all asks for the long run, rather than the slice that CI runs. */
bool guest_runs_all(void);
