/*
 * Telling a signal that was sent to us from one that was sent to our process group. A wrapper must
 * pass on the first and not the second, which its child has had already, and the kernel does not
 * say which is which. The witness is an idle process in the group that gets only the second kind.
 */
#pragma once

#include "rbsample/base/companion.h"

struct witness {
    struct companion process;
};

/* Call it with the signals of interest blocked. */
void witness_start(struct witness *witness);
/* Whether the witness has had this signal too, since it was last asked. */
bool witness_saw(const struct witness *witness, int signal);
void witness_stop(struct witness *witness);
