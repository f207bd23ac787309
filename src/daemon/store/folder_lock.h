/* Keeping a folder for one daemon. */
#pragma once

#include "rbsample/base/clock.h"
#include "rbsample/base/error.h"

/* Makes the folder if need be. Gives a descriptor that holds its lock, or -1. */
int folder_lock(const char *folder, nanoseconds patience, struct error *error);
/* Whether the name still leads to the folder that was locked. */
bool folder_lock_holds(int lock, const char *folder);
