/* What /processes answers: who ran in a stretch of time, and how busy they were along it. */
#pragma once

#include "rbsample/profile/profile.h"

bool overview_write(const struct profile *profile, int fd, struct error *error);
