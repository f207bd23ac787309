/* Copying a thread's stacks out of the target. */
#include "copy.h"

/* Copying this much takes tens of microseconds. Deeper machine stacks keep their inner frames. */
enum {
    MACHINE_LIMIT = 256 << 10,
    MACHINE_LIMIT_FOR_ALL = 2 << 20
};

enum {
    PAGE = 4096,
    FOREIGN_PAGES = 16
};

size_t source_machine_limit(const struct record_options *options)
{
    return options->native == NATIVE_NONE  ? 0
           : options->native == NATIVE_ALL ? MACHINE_LIMIT_FOR_ALL
                                           : MACHINE_LIMIT;
}

/* Nothing says where the stack of a thread that is not Ruby's ends, but the page after it does. */
static void copy_foreign_stack(struct memory *memory, remote_addr sp, struct ruby_stack_copy *copy)
{
    struct memory_range pages[FOREIGN_PAGES];
    vec_reserve(&copy->machine, FOREIGN_PAGES * PAGE);
    remote_addr at = sp;
    for (size_t i = 0; i < FOREIGN_PAGES; i++) {
        pages[i] = (struct memory_range){at, PAGE - at % PAGE, copy->machine.items + (at - sp)};
        at += pages[i].size;
    }
    size_t got = memory->read(memory, pages, FOREIGN_PAGES);
    copy->machine.count = (got < FOREIGN_PAGES ? pages[got].address : at) - sp;
    copy->machine_reaches_root = false;
}

bool source_copy(const struct source_setup *setup, const struct stack_request *request,
                 bool is_stopped, struct raw_stack *raw)
{
    size_t machine_limit = source_machine_limit(setup->context->options);
    raw->span = setup->context->tick;
    raw->taken = clock_now();
    if (!request->thread) {
        copy_foreign_stack(&setup->target->process->memory, raw->registers.values[REGISTER_SP],
                           &raw->copy);
        return true;
    }
    bool has_machine = machine_limit && register_is_known(&raw->registers, REGISTER_SP);
    struct ruby_stack_request wanted = {
        .thread = request->thread->address,
        .hint = request->hint,
        .stopped = is_stopped,
        .sp = has_machine ? raw->registers.values[REGISTER_SP] : 0,
        .machine_limit = machine_limit,
    };
    return ruby_stack_copy(setup->target->vm, &wanted, &raw->copy);
}
