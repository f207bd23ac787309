/* The sentences of a report. Each function may find nothing to say. */
#pragma once

#include "overview.h"

/* How many threads, how long, and how much CPU time. */
void say_extent(struct overview *overview);
/* Waits for the GVL, and GC. */
void say_contention(struct overview *overview);
/* How well the recording went. */
void say_quality(struct page *page);
/* That part of it alone, or nothing if there were none. */
void say_unread_labels(struct page *page);
