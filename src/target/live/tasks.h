/* A live process's tasks, through procfs. */
#pragma once

#include "rbsample/target/tasks.h"

/* `directory` is the process's own in /proc, and must stay open. */
struct tasks *live_tasks_new(pid_t pid, int directory);
