/* Sharing out a process's CPU time among its samples, so that they add up to its clock. */
#pragma once

#include "account.h"

/* Charges this tick's samples from their tasks' clocks. */
void capture_charge_tick(struct capture *capture);
/* Adds an event for the time that belongs to no known thread, if there is enough to matter. */
void capture_hand_over_rest(struct capture *capture);

/* While the kernel's timer takes the samples, the tasks' clocks are not used. */
void capture_set_clock_aside(struct capture *capture, bool is_aside);
/* Compares those samples with the process's clock. False if they are too far behind to catch up. */
bool capture_balance_periods(struct capture *capture);
