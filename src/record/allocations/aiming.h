/* Pointing a process's watchpoints at what is wanted next. */
#pragma once

#include "state.h"

/* At the next sampled slot of this watchpoint's page, or at nothing if there is none. */
void aim_at_slot(struct allocations *allocations, size_t watchpoint);
/* At refills while the window is open, and otherwise at nothing. */
void aim_refills(struct allocations *allocations);
void aim_all(struct allocations *allocations);
/* At the end of marking or, during a compaction, at the end of that. */
void aim_at_collections(struct allocations *allocations);
