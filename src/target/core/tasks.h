/* A core's threads as tasks, which never run again. */
#pragma once

#include "dump.h"
#include "rbsample/target/tasks.h"

struct tasks *core_tasks_new(const struct core_dump *dump, struct memory *memory);
