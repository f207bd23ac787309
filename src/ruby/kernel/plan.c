/* From a layout to what the eBPF program needs of it. */
#include "../object.h"
#include "rbsample/ruby/kernel/kernel.h"

static uint32_t imemo_flags(layout_value type)
{
    return T_IMEMO | (uint32_t)type << IMEMO_TYPE_SHIFT;
}

struct kernel_plan ruby_kernel_plan(const struct ruby_vm *vm, size_t machine_limit)
{
    const struct ruby_layout *l = vm->layout;
    struct struct_copy unused;
    return (struct kernel_plan){
        .vm = vm->facts.roots.vm,
        .objspace = vm->objspace,
        .objspace_size = (uint32_t)ruby_gc_range(vm, &unused).size,
        .thread_size = (uint32_t)ruby_thread_extent(l),
        .ec_size = (uint32_t)ruby_ec_extent(vm),
        .machine_limit = (uint32_t)machine_limit,
        .depth_limit = RUBY_DEPTH_LIMIT,
        .fiber_limit = RUBY_FIBER_LIMIT,
        .gc_count = l->gc_count,
        .vm_ractors = l->vm_ractors,
        .vm_main_thread = l->vm_main_thread,
        .vm_lock_owner = l->vm_lock_owner,
        .ractor_node = l->ractor_node,
        .ractor_threads = l->ractor_threads,
        .ractor_gvl_holder = l->ractor_gvl_holder,
        .ractor_gvl_queue = l->ractor_gvl_queue,
        .thread_vm = l->thread_vm,
        .thread_ec = l->thread_ec,
        .thread_native = l->thread_native,
        .thread_queue_node = l->thread_queue_node,
        .thread_status_bit = l->thread_status,
        .native_pthread = l->native_pthread,
        .native_tid = l->native_tid,
        .pthread_tid = (plan_offset)vm->facts.pthread_tid_offset,
        .ec_stack = l->ec_stack,
        .ec_stack_size = l->ec_stack_size,
        .ec_cfp = l->ec_cfp,
        .ec_locals = l->ec_locals,
        .ec_machine_stack = l->ec_machine_stack,
        .ec_resumer = ruby_resumer_offset(vm),
        .fiber_ec = l->fiber_ec,
        .frame_size = l->frame_size,
        /* Only the reader of values needs what lies past a frame's environment. */
        .frame_sp = l->frame_sp >= 0 ? l->frame_sp : l->frame_ep,
        .frame_pc = l->frame_pc,
        .frame_ep = l->frame_ep,
        .svar_entry = l->svar_entry,
        .string_pointer = l->string_pointer,
        .symbol_name = l->symbol_name,
        .locals_are_ids = (uint32_t)l->ec_locals_in_id_table,
        .locals_count = l->ec_locals_in_id_table ? l->id_table_capacity : l->st_table_bound,
        .locals_items = l->ec_locals_in_id_table ? l->id_table_items : l->st_table_entries,
        .frame_magic_mask = (uint32_t)l->frame_magic_mask,
        .frame_magic_cfunc = (uint32_t)l->frame_magic_cfunc,
        .env_flag_local = (uint32_t)l->env_flag_local,
        .imemo_mask = imemo_flags(IMEMO_TYPE_MASK) | TYPE_MASK,
        .imemo_method = imemo_flags(l->imemo_ment),
        .imemo_svar = imemo_flags(l->imemo_svar),
        .type_mask = TYPE_MASK,
        .type_string = T_STRING,
        .type_symbol = T_SYMBOL,
        .string_noembed_flag = (uint32_t)l->string_noembed_flag,
    };
}

uint64_t ruby_kernel_label_key(const struct ruby_vm *vm)
{
    return vm->label_serial;
}

struct ruby_watched_words ruby_watched_words(const struct ruby_vm *vm, remote_addr ractor)
{
    const struct ruby_layout *l = vm->layout;
    return (struct ruby_watched_words){
        .gvl_holder = member(ractor, l->ractor_gvl_holder),
        .queue_tail = member(ractor, l->ractor_gvl_queue) + sizeof(remote_addr),
        .gc_running = vm->facts.has[RUBY_FEATURE_GC] ? member(vm->objspace, l->gc_running / 8) : 0,
    };
}

remote_addr ruby_queue_tail(const struct ruby_vm *vm, remote_addr ractor, uint64_t link)
{
    const struct ruby_layout *l = vm->layout;
    return link == member(ractor, l->ractor_gvl_queue) ? 0 : link - (uint64_t)l->thread_queue_node;
}
