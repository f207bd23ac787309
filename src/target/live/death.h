/* Which signal ended a process that need not be our child. */
#pragma once

/*
 * Zero if it exited by itself or has not ended, and if the kernel no longer tells. `directory` is
 * /proc/PID, and `pidfd` was opened while the process lived, or is -1.
 */
int proc_fatal_signal(int directory, int pidfd);
