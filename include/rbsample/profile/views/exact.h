/* What `--exact` timed, in the place of what samples estimate. */
#pragma once

#include "rbsample/profile/views/totals.h"

/* As a run of the state that it is, with no stack. */
struct profile_span profile_interval_span(const struct profile_interval *interval);
/* Whether the thread's intervals tell of this run of samples better than it does itself. */
bool profile_run_is_timed(const struct profile *profile, const struct profile_thread *thread,
                          const struct profile_span *run);
/* "kernel", "ptrace" or "nonblocking". */
const char *profile_capture_name(const struct profile *profile);
