/* Recognising CRuby's pool of fibers' stacks. */
#pragma once

#include "../internal.h"

/* The start of a struct fiber_pool. */
struct pool_head {
    remote_addr allocations;
    remote_addr vacancies;
    uint64_t size;
    uint64_t count;
};

/* `bytes` are a copy of what is at `address`. Few of those that are no pool cost a read. */
bool ruby_is_fiber_pool(struct ruby_vm *vm, remote_addr address, const uint8_t *bytes);
