/* Keeping track of the rights and the root with which a process's files are opened. */
#pragma once

#include "rbsample/target/process.h"

/* Reads them again. Once the process has gone, the last ones stay. `directory` is its own in /proc.
 */
void proc_files_refresh(struct process_files *files, const struct process *process, int directory);
void proc_files_close(struct process_files *files);
