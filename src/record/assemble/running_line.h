/* Which line the innermost frame was running, when its pc lies between two. */
#pragma once

#include "rbsample/record/assemble/compose.h"

/* `top` has the line that a backtrace would show. Gives zero if there is no telling. */
line_number running_line(struct live_lines *lines, struct target *target,
                         const struct sample *sample, const native_frame_list *native,
                         const struct shown_frame *top);
