/*
 * The one list of what a layout holds. It drives the struct, the DWARF reader and the JSON form.
 *
 *     FIELD(group, name, kind, need, "source|other source")
 *
 * `sources` names C types, members or enumerators of CRuby. The first that a Ruby's DWARF has is
 * used. An offset counts from the start of the type, or from the member before a colon if there
 * is one: "a.b:c" is where c lies within a.b.
 *
 * The kinds:
 *     OFFSET, SIZE  in bytes
 *     BIT           a bit-field's offset, in bits
 *     CONSTANT      an enumerator's value
 *     SINCE         behaviour that types do not show: 1 from the named release series on, else 0
 *
 * The needs, for a field that the DWARF or the layout file lacks:
 *     REQUIRED      the layout is refused
 *     OPTIONAL      the field is LAYOUT_ABSENT
 *     DEFAULT(n)    the field is n, the value that it has from Ruby 2.7 to 4.0
 *
 * A new field cannot be REQUIRED, since layout files from earlier releases must still load.
 */
#pragma once

/* clang-format off */
#define RUBY_LAYOUT_FIELDS(FIELD) \
    FIELD(vm, self, OFFSET, REQUIRED, "rb_vm_struct.self") \
    FIELD(vm, main_thread, OFFSET, REQUIRED, "rb_vm_struct.ractor.main_thread|rb_vm_struct.main_thread") \
    FIELD(vm, ractors, OFFSET, OPTIONAL, "rb_vm_struct.ractor.set") \
    FIELD(vm, ractor_count, OFFSET, OPTIONAL, "rb_vm_struct.ractor.cnt") \
    FIELD(vm, lock_owner, OFFSET, OPTIONAL, "rb_vm_struct.ractor.sync.lock_owner") \
    FIELD(vm, fork_generation, OFFSET, REQUIRED, "rb_vm_struct.fork_gen") \
    FIELD(vm, objspace, OFFSET, OPTIONAL, "rb_vm_struct.gc.objspace|rb_vm_struct.objspace") \
    /* Before Ractors, the VM itself has the one list of threads and the one GVL. */ \
    FIELD(ractor, node, OFFSET, OPTIONAL, "rb_ractor_struct.vmlr_node") \
    FIELD(ractor, main_thread, OFFSET, OPTIONAL, "rb_ractor_struct.threads.main") \
    FIELD(ractor, threads, OFFSET, REQUIRED, "rb_vm_struct.living_threads|rb_ractor_struct.threads.set") \
    FIELD(ractor, thread_count, OFFSET, REQUIRED, "rb_vm_struct.living_thread_num|rb_ractor_struct.threads.cnt") \
    FIELD(ractor, gvl_holder, OFFSET, REQUIRED, "rb_vm_struct.gvl.owner|rb_ractor_struct.threads.sched.running|rb_ractor_struct.threads.gvl.owner") \
    FIELD(ractor, gvl_queue, OFFSET, REQUIRED, "rb_vm_struct.gvl.waitq|rb_ractor_struct.threads.sched.readyq|rb_ractor_struct.threads.gvl.waitq") \
    FIELD(thread, self, OFFSET, REQUIRED, "rb_thread_struct.self") \
    FIELD(thread, vm, OFFSET, REQUIRED, "rb_thread_struct.vm") \
    FIELD(thread, ec, OFFSET, REQUIRED, "rb_thread_struct.ec") \
    FIELD(thread, queue_node, OFFSET, REQUIRED, "rb_thread_struct.sched.node.readyq|rb_thread_struct.native_thread_data.node.gvl") \
    FIELD(thread, status, BIT, REQUIRED, "rb_thread_struct.status") \
    FIELD(thread, blocking_region, OFFSET, REQUIRED, "rb_thread_struct.blocking_region_buffer") \
    FIELD(thread, waiting_reason, OFFSET, OPTIONAL, "rb_thread_struct.sched.waiting_reason.flags") \
    FIELD(thread, awaited_fd, OFFSET, OPTIONAL, "rb_thread_struct.sched.waiting_reason.data.fd") \
    FIELD(waiting, io_read, CONSTANT, DEFAULT(0x2), "thread_sched_waiting_io_read") \
    FIELD(waiting, io_write, CONSTANT, DEFAULT(0x8), "thread_sched_waiting_io_write") \
    FIELD(thread, locking_mutex, OFFSET, REQUIRED, "rb_thread_struct.locking_mutex") \
    FIELD(thread, joiners, OFFSET, REQUIRED, "rb_thread_struct.join_list") \
    FIELD(thread, name, OFFSET, REQUIRED, "rb_thread_struct.name") \
    FIELD(thread, native, OFFSET, OPTIONAL, "rb_thread_struct.nt") \
    /* These are in the thread itself when it has no `native`. */ \
    FIELD(native, pthread, OFFSET, REQUIRED, "rb_thread_struct.thread_id|rb_native_thread.thread_id") \
    FIELD(native, tid, OFFSET, OPTIONAL, "rb_thread_struct.tid|rb_native_thread.tid") \
    FIELD(native, dedicated, OFFSET, OPTIONAL, "rb_native_thread.dedicated") \
    FIELD(joiner, next, OFFSET, REQUIRED, "rb_thread_list_struct.next|rb_waiting_list.next") \
    FIELD(joiner, thread, OFFSET, REQUIRED, "rb_thread_list_struct.th|rb_waiting_list.thread") \
    FIELD(mutex, thread, OFFSET, OPTIONAL, "rb_mutex_struct.th") \
    FIELD(mutex, fiber, OFFSET, OPTIONAL, "rb_mutex_struct.fiber") \
    FIELD(mutex, serial, OFFSET, OPTIONAL, "rb_mutex_struct.ec_serial") \
    FIELD(ec, serial, OFFSET, OPTIONAL, "rb_execution_context_struct.serial") \
    FIELD(ec, stack, OFFSET, REQUIRED, "rb_execution_context_struct.vm_stack") \
    FIELD(ec, stack_size, OFFSET, REQUIRED, "rb_execution_context_struct.vm_stack_size") \
    FIELD(ec, cfp, OFFSET, REQUIRED, "rb_execution_context_struct.cfp") \
    FIELD(ec, fiber, OFFSET, REQUIRED, "rb_execution_context_struct.fiber_ptr") \
    FIELD(ec, thread, OFFSET, REQUIRED, "rb_execution_context_struct.thread_ptr") \
    FIELD(ec, locals, OFFSET, REQUIRED, "rb_execution_context_struct.local_storage") \
    FIELD(ec, machine_stack, OFFSET, REQUIRED, "rb_execution_context_struct.machine.stack_start") \
    FIELD(ec, locals_in_id_table, SINCE, REQUIRED, "3.0") \
    FIELD(fiber, ec, OFFSET, REQUIRED, "rb_fiber_struct.cont.saved_ec") \
    FIELD(fiber, resumer, OFFSET, OPTIONAL, "rb_fiber_struct.prev") \
    FIELD(fiber, jump_buffer_size, SIZE, OPTIONAL, "rb_context_struct.jmpbuf") \
    FIELD(fiber_pool, used, OFFSET, DEFAULT(48), "fiber_pool.used") \
    FIELD(fiber_pool, vm_stack_size, OFFSET, DEFAULT(56), "fiber_pool.vm_stack_size") \
    FIELD(frame, size, SIZE, REQUIRED, "rb_control_frame_struct") \
    FIELD(frame, pc, OFFSET, REQUIRED, "rb_control_frame_struct.pc") \
    FIELD(frame, iseq, OFFSET, REQUIRED, "rb_control_frame_struct.iseq|rb_control_frame_struct._iseq") \
    FIELD(frame, ep, OFFSET, REQUIRED, "rb_control_frame_struct.ep") \
    FIELD(frame, sp, OFFSET, DEFAULT(8), "rb_control_frame_struct.sp") \
    FIELD(frame, self, OFFSET, DEFAULT(24), "rb_control_frame_struct.self") \
    /* Where there is such a struct, ZJIT leaves a frame's own pc and iseq stale. */ \
    FIELD(frame, zjit_pc, OFFSET, OPTIONAL, "zjit_jit_frame.pc") \
    FIELD(frame, filled_before_push, SINCE, REQUIRED, "3.0") \
    FIELD(frame, pc_moves_first, SINCE, REQUIRED, "3.3") \
    FIELD(frame, rescue_replaces_parent, SINCE, REQUIRED, "3.4") \
    FIELD(frame, internal_is_cfunc, SINCE, REQUIRED, "4.0") \
    /* These are in the flags of a frame's environment, ep[0]. */ \
    FIELD(frame_magic, mask, CONSTANT, DEFAULT(0x7fff0001), "VM_FRAME_MAGIC_MASK") \
    FIELD(frame_magic, method, CONSTANT, DEFAULT(0x11110001), "VM_FRAME_MAGIC_METHOD") \
    FIELD(frame_magic, block, CONSTANT, DEFAULT(0x22220001), "VM_FRAME_MAGIC_BLOCK") \
    FIELD(frame_magic, class, CONSTANT, DEFAULT(0x33330001), "VM_FRAME_MAGIC_CLASS") \
    FIELD(frame_magic, top, CONSTANT, DEFAULT(0x44440001), "VM_FRAME_MAGIC_TOP") \
    FIELD(frame_magic, cfunc, CONSTANT, DEFAULT(0x55550001), "VM_FRAME_MAGIC_CFUNC") \
    FIELD(frame_magic, ifunc, CONSTANT, DEFAULT(0x66660001), "VM_FRAME_MAGIC_IFUNC") \
    FIELD(frame_magic, eval, CONSTANT, DEFAULT(0x77770001), "VM_FRAME_MAGIC_EVAL") \
    FIELD(frame_magic, rescue, CONSTANT, DEFAULT(0x78880001), "VM_FRAME_MAGIC_RESCUE") \
    FIELD(frame_magic, dummy, CONSTANT, DEFAULT(0x79990001), "VM_FRAME_MAGIC_DUMMY") \
    FIELD(env_flag, finish, CONSTANT, DEFAULT(0x20), "VM_FRAME_FLAG_FINISH") \
    FIELD(env_flag, local, CONSTANT, DEFAULT(0x2), "VM_ENV_FLAG_LOCAL") \
    FIELD(env_flag, escaped, CONSTANT, DEFAULT(0x4), "VM_ENV_FLAG_ESCAPED") \
    FIELD(env_flag, block_made, CONSTANT, DEFAULT(0x200), "VM_FRAME_FLAG_MODIFIED_BLOCK_PARAM") \
    FIELD(env_flag, keywords, CONSTANT, DEFAULT(0x400), "VM_FRAME_FLAG_CFRAME_KW") \
    FIELD(iseq, body, OFFSET, REQUIRED, "rb_iseq_struct.body") \
    FIELD(body, type, OFFSET, REQUIRED, "rb_iseq_constant_body.type") \
    FIELD(body, code_size, OFFSET, REQUIRED, "rb_iseq_constant_body.iseq_size") \
    FIELD(body, code, OFFSET, REQUIRED, "rb_iseq_constant_body.iseq_encoded") \
    FIELD(body, path, OFFSET, REQUIRED, "rb_iseq_constant_body.location.pathobj") \
    FIELD(body, label, OFFSET, REQUIRED, "rb_iseq_constant_body.location.label") \
    FIELD(body, first_line, OFFSET, REQUIRED, "rb_iseq_constant_body.location.first_lineno") \
    FIELD(body, first_line_size, SIZE, REQUIRED, "rb_iseq_constant_body.location.first_lineno") \
    FIELD(body, lines, OFFSET, REQUIRED, "rb_iseq_constant_body.insns_info.body") \
    FIELD(body, line_count, OFFSET, REQUIRED, "rb_iseq_constant_body.insns_info.size") \
    FIELD(body, line_index, OFFSET, REQUIRED, "rb_iseq_constant_body.insns_info.succ_index_table") \
    FIELD(body, line_entry_size, SIZE, REQUIRED, "iseq_insn_info_entry") \
    FIELD(body, parent, OFFSET, REQUIRED, "rb_iseq_constant_body.parent_iseq") \
    FIELD(body, attributes, OFFSET, OPTIONAL, "rb_iseq_constant_body.builtin_attrs") \
    FIELD(body, c_trace_attribute, CONSTANT, OPTIONAL, "BUILTIN_ATTR_C_TRACE") \
    FIELD(locals, table, OFFSET, OPTIONAL, "rb_iseq_constant_body.local_table") \
    FIELD(locals, count, OFFSET, OPTIONAL, "rb_iseq_constant_body.local_table_size") \
    FIELD(locals, has_block, BIT, DEFAULT(134), "rb_iseq_constant_body.param.flags.has_block") \
    FIELD(locals, block_index, OFFSET, DEFAULT(44), "rb_iseq_constant_body.param.block_start") \
    FIELD(locals, isolated_flag, CONSTANT, OPTIONAL, "VM_ENV_FLAG_ISOLATED") \
    FIELD(iseq_type, top, CONSTANT, DEFAULT(0), "ISEQ_TYPE_TOP") \
    FIELD(iseq_type, method, CONSTANT, DEFAULT(1), "ISEQ_TYPE_METHOD") \
    FIELD(iseq_type, block, CONSTANT, DEFAULT(2), "ISEQ_TYPE_BLOCK") \
    FIELD(iseq_type, class, CONSTANT, DEFAULT(3), "ISEQ_TYPE_CLASS") \
    FIELD(iseq_type, rescue, CONSTANT, DEFAULT(4), "ISEQ_TYPE_RESCUE") \
    FIELD(iseq_type, ensure, CONSTANT, DEFAULT(5), "ISEQ_TYPE_ENSURE") \
    FIELD(iseq_type, eval, CONSTANT, DEFAULT(6), "ISEQ_TYPE_EVAL") \
    FIELD(iseq_type, main, CONSTANT, DEFAULT(7), "ISEQ_TYPE_MAIN") \
    FIELD(iseq_type, plain, CONSTANT, DEFAULT(8), "ISEQ_TYPE_PLAIN") \
    FIELD(entry, definition, OFFSET, REQUIRED, "rb_callable_method_entry_struct.def") \
    FIELD(entry, owner, OFFSET, REQUIRED, "rb_callable_method_entry_struct.owner") \
    FIELD(definition, type, BIT, REQUIRED, "rb_method_definition_struct.type") \
    FIELD(definition, body, OFFSET, REQUIRED, "rb_method_definition_struct.body") \
    FIELD(definition, name, OFFSET, REQUIRED, "rb_method_definition_struct.original_id") \
    FIELD(method_type, iseq, CONSTANT, DEFAULT(0), "VM_METHOD_TYPE_ISEQ") \
    FIELD(method_type, cfunc, CONSTANT, DEFAULT(1), "VM_METHOD_TYPE_CFUNC") \
    FIELD(svar, entry, OFFSET, REQUIRED, "vm_svar.cref_or_me") \
    FIELD(imemo, cref, CONSTANT, DEFAULT(1), "imemo_cref") \
    FIELD(imemo, svar, CONSTANT, DEFAULT(2), "imemo_svar") \
    FIELD(imemo, ment, CONSTANT, DEFAULT(6), "imemo_ment") \
    FIELD(imemo, iseq, CONSTANT, DEFAULT(7), "imemo_iseq") \
    FIELD(object, nil, CONSTANT, REQUIRED, "RUBY_Qnil") \
    FIELD(object, undefined, CONSTANT, OPTIONAL, "RUBY_Qundef") \
    FIELD(object, old_flags, CONSTANT, OPTIONAL, "RUBY_FL_PROMOTED") \
    FIELD(object, shared_flag, CONSTANT, OPTIONAL, "RUBY_ELTS_SHARED") \
    FIELD(object, data, OFFSET, REQUIRED, "RTypedData.data") \
    FIELD(string, length, OFFSET, REQUIRED, "RString.len|RString.as.heap.len") \
    FIELD(string, pointer, OFFSET, REQUIRED, "RString.as.heap.ptr") \
    FIELD(string, capacity, OFFSET, OPTIONAL, "RString.as.heap.aux.capa") \
    FIELD(string, embedded, OFFSET, REQUIRED, "RString.as.embed.ary|RString.as.ary") \
    FIELD(string, embedded_length, OFFSET, OPTIONAL, "RString.len|RString.as.embed.len") \
    FIELD(string, noembed_flag, CONSTANT, DEFAULT(0x2000), "RSTRING_NOEMBED") \
    FIELD(string, embedded_length_mask, CONSTANT, DEFAULT(0x7c000), "RSTRING_EMBED_LEN_MASK") \
    FIELD(array, length, OFFSET, REQUIRED, "RArray.as.heap.len") \
    FIELD(array, pointer, OFFSET, REQUIRED, "RArray.as.heap.ptr") \
    FIELD(array, capacity, OFFSET, OPTIONAL, "RArray.as.heap.aux.capa") \
    FIELD(array, embedded, OFFSET, REQUIRED, "RArray.as.ary") \
    FIELD(array, embed_flag, CONSTANT, DEFAULT(0x2000), "RARRAY_EMBED_FLAG") \
    FIELD(array, embedded_length_mask, CONSTANT, REQUIRED, "RARRAY_EMBED_LEN_MASK") \
    /* A Hash's table is behind a pointer, or else follows its header. */ \
    FIELD(hash, table, OFFSET, OPTIONAL, "RHash.as.st") \
    FIELD(hash, header_size, SIZE, OPTIONAL, "RHash") \
    FIELD(hash, pairs, OFFSET, OPTIONAL, "ar_table_struct.pairs") \
    FIELD(hash, st_flag, CONSTANT, DEFAULT(0x8000), "RHASH_ST_TABLE_FLAG") \
    FIELD(hash, size_mask, CONSTANT, DEFAULT(0xf0000), "RHASH_AR_TABLE_SIZE_MASK") \
    FIELD(hash, bound_mask, CONSTANT, DEFAULT(0xf00000), "RHASH_AR_TABLE_BOUND_MASK") \
    FIELD(members, length, OFFSET, DEFAULT(16), "RStruct.as.heap.len") \
    FIELD(members, pointer, OFFSET, DEFAULT(24), "RStruct.as.heap.ptr") \
    FIELD(members, embedded, OFFSET, DEFAULT(16), "RStruct.as.ary") \
    FIELD(members, embedded_length_mask, CONSTANT, OPTIONAL, "RSTRUCT_EMBED_LEN_MASK") \
    FIELD(ivars, count, OFFSET, OPTIONAL, "RObject.as.heap.numiv") \
    FIELD(ivars, pointer, OFFSET, OPTIONAL, "RObject.as.heap.fields|RObject.as.heap.ivptr") \
    FIELD(ivars, embedded, OFFSET, DEFAULT(16), "RObject.as.ary") \
    FIELD(ivars, embed_flag, CONSTANT, OPTIONAL, "ROBJECT_EMBED") \
    FIELD(ivars, heap_flag, CONSTANT, OPTIONAL, "ROBJECT_HEAP") \
    /* With no `pointer`, those that do not fit are embedded in a hidden object, as the shape's id says. */ \
    FIELD(ivars, extension, OFFSET, OPTIONAL, "RObject.as.extended") \
    FIELD(ivars, extension_flag, CONSTANT, OPTIONAL, "SHAPE_ID_LAYOUT_EXTENDED") \
    FIELD(ivars, index_table, OFFSET, OPTIONAL, "rb_classext_struct.iv_index_tbl") \
    FIELD(ivars, class_fields, OFFSET, OPTIONAL, "rb_classext_struct.fields_obj") \
    FIELD(io, fd, OFFSET, OPTIONAL, "rb_io.fd|rb_io_t.fd") \
    FIELD(inspect, short_keys, SINCE, OPTIONAL, "3.4") \
    FIELD(symbol, name, OFFSET, REQUIRED, "RSymbol.fstr") \
    FIELD(symbol, table, OFFSET, REQUIRED, "rb_symbols_t.ids") \
    /* Where there is such a struct, a chunk of that table wraps a C array of them. */ \
    FIELD(symbol, entry_size, SIZE, OPTIONAL, "sym_id_entry") \
    FIELD(symbol, entry_string, OFFSET, OPTIONAL, "sym_id_entry.str") \
    FIELD(symbol, last_operator, CONSTANT, REQUIRED, "tLAST_OP_ID") \
    FIELD(klass, super, OFFSET, OPTIONAL, "RClass.super") \
    /* rb_classext_t is at `extension`, or else right after the RClass. It holds the rest. */ \
    FIELD(klass, extension, OFFSET, OPTIONAL, "RClass.ptr") \
    FIELD(klass, size, SIZE, REQUIRED, "RClass") \
    FIELD(klass, singleton_flag, CONSTANT, REQUIRED, "RUBY_FL_SINGLETON") \
    FIELD(klass, extension_super, OFFSET, OPTIONAL, "rb_classext_struct.super") \
    FIELD(klass, path, OFFSET, OPTIONAL, "rb_classext_struct.classpath") \
    FIELD(klass, path_is_permanent, BIT, OPTIONAL, "rb_classext_struct.permanent_classpath") \
    FIELD(klass, attached, OFFSET, OPTIONAL, "rb_classext_struct.as.singleton_class.attached_object") \
    FIELD(klass, variable_table, OFFSET, OPTIONAL, "rb_classext_struct.iv_tbl") \
    FIELD(klass, variables, OFFSET, OPTIONAL, "rb_classext_struct.iv_ptr") \
    FIELD(vm, shapes, OFFSET, OPTIONAL, "rb_vm_struct.shape_list") \
    FIELD(shape, size, SIZE, OPTIONAL, "rb_shape") \
    FIELD(shape, name, OFFSET, OPTIONAL, "rb_shape.edge_name") \
    FIELD(shape, next_index, OFFSET, OPTIONAL, "rb_shape.next_iv_index|rb_shape.next_field_index") \
    FIELD(shape, index_size, SIZE, OPTIONAL, "rb_shape.next_iv_index|rb_shape.next_field_index") \
    FIELD(shape, parent, OFFSET, OPTIONAL, "rb_shape.parent_id|rb_shape.parent_offset") \
    /* A shape that is too complex has a type of its own, or else its id has a flag. */ \
    FIELD(shape, type, OFFSET, OPTIONAL, "rb_shape.type") \
    FIELD(shape, complex_type, CONSTANT, OPTIONAL, "SHAPE_OBJ_TOO_COMPLEX") \
    FIELD(shape, complex_flag, CONSTANT, OPTIONAL, "SHAPE_ID_FL_TOO_COMPLEX|SHAPE_ID_FL_COMPLEX") \
    FIELD(shape, id_flags, CONSTANT, OPTIONAL, "SHAPE_ID_FLAGS_MASK") \
    FIELD(st_table, entries, OFFSET, REQUIRED, "st_table.entries") \
    FIELD(st_table, start, OFFSET, REQUIRED, "st_table.entries_start") \
    FIELD(st_table, bound, OFFSET, REQUIRED, "st_table.entries_bound") \
    FIELD(st_table, count, OFFSET, DEFAULT(16), "st_table.num_entries") \
    FIELD(id_table, capacity, OFFSET, REQUIRED, "rb_id_table.capa") \
    FIELD(id_table, items, OFFSET, REQUIRED, "rb_id_table.items") \
    FIELD(gc, mode, BIT, OPTIONAL, "rb_objspace.flags.mode") \
    FIELD(gc, running, BIT, OPTIONAL, "rb_objspace.flags.during_gc") \
    FIELD(gc, compacting, BIT, OPTIONAL, "rb_objspace.flags.during_compacting") \
    FIELD(gc, minor, BIT, OPTIONAL, "rb_objspace.flags.during_minor_gc") \
    FIELD(gc, count, OFFSET, OPTIONAL, "rb_objspace.profile.count") \
    FIELD(gc, minor_count, OFFSET, OPTIONAL, "rb_objspace.profile.minor_gc_count") \
    FIELD(gc, major_count, OFFSET, OPTIONAL, "rb_objspace.profile.major_gc_count") \
    FIELD(gc, last_major, OFFSET, OPTIONAL, "rb_objspace.rgengc.last_major_gc") \
    FIELD(gc, reason, OFFSET, OPTIONAL, "rb_objspace.profile.latest_gc_info") \
    FIELD(gc, compact_reason, CONSTANT, DEFAULT(0x20000), "GPR_FLAG_COMPACT") \
    FIELD(gc, allocated, OFFSET, OPTIONAL, "rb_objspace.total_allocated_objects") \
    FIELD(gc, pools, OFFSET, OPTIONAL, "rb_objspace.heaps|rb_objspace.size_pools") \
    FIELD(gc, pools_size, SIZE, OPTIONAL, "rb_objspace.heaps|rb_objspace.size_pools") \
    FIELD(pool, size, SIZE, OPTIONAL, "rb_size_pool_struct|rb_heap_struct") \
    FIELD(pool, allocated, OFFSET, OPTIONAL, "rb_size_pool_struct.total_allocated_objects|rb_heap_struct.total_allocated_objects") \
    FIELD(heap, pages, OFFSET, OPTIONAL, "rb_objspace.heap_pages.sorted") \
    FIELD(heap, page_count, OFFSET, OPTIONAL, "rb_objspace.heap_pages.allocated_pages") \
    FIELD(heap, pages_in_darray, SINCE, REQUIRED, "3.4") \
    /* A word that every collection writes between its marking and its sweeping. */ \
    FIELD(heap, marked, OFFSET, OPTIONAL, "rb_objspace.heap_pages.freeable_pages") \
    FIELD(page, start, OFFSET, OPTIONAL, "heap_page.start") \
    FIELD(page, slots, OFFSET, OPTIONAL, "heap_page.total_slots") \
    FIELD(page, slot_size, OFFSET, OPTIONAL, "heap_page.slot_size") \
    FIELD(page, marks, OFFSET, OPTIONAL, "heap_page.mark_bits") \
    /* Where new objects come from: a cache in each Ractor or, before those, the one heap. */ \
    FIELD(heap, cache, OFFSET, OPTIONAL, "rb_objspace.eden_heap") \
    FIELD(ractor, cache, OFFSET, OPTIONAL, "rb_ractor_struct.newobj_cache") \
    FIELD(ractor, cache_is_pointer, SINCE, REQUIRED, "3.4") \
    FIELD(cache, pools, OFFSET, OPTIONAL, "ractor_newobj_cache.heap_caches|ractor_newobj_cache.size_pool_caches") \
    FIELD(cache, pools_size, SIZE, OPTIONAL, "ractor_newobj_cache.heap_caches|ractor_newobj_cache.size_pool_caches") \
    FIELD(cache, pool_size, SIZE, OPTIONAL, "ractor_newobj_heap_cache|ractor_newobj_size_pool_cache") \
    /* These are in each pool, or in the cache itself when it has no `pools`. */ \
    FIELD(cache, next_slot, OFFSET, OPTIONAL, "ractor_newobj_heap_cache.freelist|ractor_newobj_size_pool_cache.freelist|rb_ractor_struct.newobj_cache:freelist|rb_heap_struct.freelist") \
    FIELD(cache, page, OFFSET, OPTIONAL, "ractor_newobj_heap_cache.using_page|ractor_newobj_size_pool_cache.using_page|rb_ractor_struct.newobj_cache:using_page|rb_heap_struct.using_page") \
    /* What else the collector marks, and what else an object owns. */ \
    FIELD(vm, registered, OFFSET, OPTIONAL, "rb_vm_struct.global_object_list") \
    FIELD(vm, root_box, OFFSET, OPTIONAL, "rb_vm_struct.master_box|rb_vm_struct.root_box") \
    FIELD(vm, main_box, OFFSET, OPTIONAL, "rb_vm_struct.main_box") \
    FIELD(box, size, SIZE, OPTIONAL, "rb_box_struct") \
    FIELD(gc, registered, OFFSET, OPTIONAL, "rb_objspace.global_list") \
    FIELD(gc, finalizers, OFFSET, OPTIONAL, "rb_objspace.finalizer_table") \
    FIELD(ractor, locals, OFFSET, OPTIONAL, "rb_ractor_struct.idkey_local_storage") \
    FIELD(thread, ractor, OFFSET, OPTIONAL, "rb_thread_struct.ractor") \
    FIELD(thread, root_fiber, OFFSET, OPTIONAL, "rb_thread_struct.root_fiber") \
    FIELD(fiber, self, OFFSET, DEFAULT(16), "rb_fiber_struct.cont.self") \
    FIELD(fiber, machine_stack, OFFSET, DEFAULT(56), "rb_fiber_struct.cont.machine.stack") \
    FIELD(fiber, machine_stack_size, OFFSET, DEFAULT(72), "rb_fiber_struct.cont.machine.stack_size") \
    FIELD(ec, storage, OFFSET, OPTIONAL, "rb_execution_context_struct.storage") \
    FIELD(ec, last_reference, OFFSET, OPTIONAL, "rb_execution_context_struct.private_const_reference") \
    FIELD(hash, default, OFFSET, OPTIONAL, "RHash.ifnone") \
    FIELD(set, entries, OFFSET, OPTIONAL, "set_table.entries") \
    FIELD(set, start, OFFSET, OPTIONAL, "set_table.entries_start") \
    FIELD(set, bound, OFFSET, OPTIONAL, "set_table.entries_bound") \
    FIELD(io, path, OFFSET, OPTIONAL, "rb_io.pathv|rb_io_t.pathv") \
    FIELD(io, last_reference, OFFSET, OPTIONAL, "rb_io.wakeup_mutex|rb_io.timeout|rb_io_t.timeout|rb_io_t.write_lock") \
    FIELD(data, type, OFFSET, OPTIONAL, "RTypedData.type") \
    FIELD(data, typed, OFFSET, OPTIONAL, "RTypedData.typed_flag") \
    FIELD(data, typed_flag, CONSTANT, OPTIONAL, "RUBY_TYPED_FL_IS_TYPED_DATA") \
    FIELD(data, declared_flag, CONSTANT, OPTIONAL, "RUBY_TYPED_DECL_MARKING") \
    FIELD(data, fields, OFFSET, OPTIONAL, "RTypedData.fields_obj") \
    FIELD(shape, capacity, OFFSET, OPTIONAL, "rb_shape.capacity") \
    FIELD(klass, methods, OFFSET, OPTIONAL, "RClass.m_tbl") \
    FIELD(klass, extension_methods, OFFSET, OPTIONAL, "rb_classext_struct.m_tbl") \
    FIELD(klass, callable_methods, OFFSET, OPTIONAL, "rb_classext_struct.callable_m_tbl") \
    FIELD(klass, constants, OFFSET, OPTIONAL, "rb_classext_struct.const_tbl") \
    FIELD(klass, call_caches, OFFSET, OPTIONAL, "rb_classext_struct.cc_tbl") \
    FIELD(klass, call_caches_are_objects, SINCE, OPTIONAL, "4.0") \
    FIELD(klass, variable_caches, OFFSET, OPTIONAL, "rb_classext_struct.cvc_tbl") \
    FIELD(klass, includer, OFFSET, OPTIONAL, "rb_classext_struct.includer|rb_classext_struct.as.iclass.includer") \
    FIELD(klass, includer_is_marked, SINCE, OPTIONAL, "3.2") \
    FIELD(imemo, env, CONSTANT, DEFAULT(0), "imemo_env") \
    FIELD(imemo, callcache, CONSTANT, OPTIONAL, "imemo_callcache") \
    FIELD(imemo, callcache_is_weak, SINCE, OPTIONAL, "3.3") \
    FIELD(imemo, constcache, CONSTANT, OPTIONAL, "imemo_constcache") \
    FIELD(imemo, fields, CONSTANT, OPTIONAL, "imemo_fields") \
    FIELD(imemo, cvar_entry, CONSTANT, OPTIONAL, "imemo_cvar_entry") \
    FIELD(code, keywords, OFFSET, DEFAULT(56), "rb_iseq_constant_body.param.keyword") \
    FIELD(code, catch_table, OFFSET, OPTIONAL, "rb_iseq_constant_body.catch_table") \
    FIELD(code, caches, OFFSET, OPTIONAL, "rb_iseq_constant_body.is_entries") \
    FIELD(code, cache_size, SIZE, OPTIONAL, "iseq_inline_storage_entry") \
    FIELD(code, first_cache_count, OFFSET, OPTIONAL, "rb_iseq_constant_body.is_size|rb_iseq_constant_body.ic_size") \
    FIELD(code, last_cache_count, OFFSET, OPTIONAL, "rb_iseq_constant_body.is_size|rb_iseq_constant_body.icvarc_size") \
    FIELD(code, calls, OFFSET, OPTIONAL, "rb_iseq_constant_body.call_data") \
    FIELD(code, call_count, OFFSET, OPTIONAL, "rb_iseq_constant_body.ci_size") \
    FIELD(gc, compact_count, OFFSET, OPTIONAL, "rb_objspace.profile.compact_count") \
    FIELD(heap, compacts_in_sweep, SINCE, OPTIONAL, "3.0") \
    FIELD(heap, free_pages, OFFSET, OPTIONAL, "rb_objspace.eden_heap.free_pages") \
    FIELD(heap, destination, OFFSET, DEFAULT(16), "RMoved.destination") \
    FIELD(code, overload, OFFSET, OPTIONAL, "rb_iseq_constant_body.mandatory_only_iseq")
/* clang-format on */
