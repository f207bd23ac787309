/* Mirrors gc_mark_roots() and rb_vm_mark(). */
#include "scan.h"

enum {
    WORD = sizeof(ruby_value),
    GLOBAL_DATA = 8, /* in a struct rb_global_variable */
    GLOBAL_CALL_CACHES = 1023,
    MOST_REGISTERED = 1 << 20
};

/* A global that Ruby code made holds its value. One that C code defined holds where that is. */
static void refer_to_global(struct scan *scan, uint64_t serial, uint64_t entry)
{
    uint64_t data = scan_word(scan, scan_word(scan, entry, 0), GLOBAL_DATA);
    /* That of $LOAD_PATH is the VM itself. */
    if (data == scan->vm->facts.roots.vm)
        return;
    bool is_address = ruby_is_object(data) && !node_at(scan, data);
    refer(scan, label_of(LABEL_GLOBAL, serial), is_address ? scan_word(scan, data, 0) : data);
}

/* The list of rb_gc_register_address(): each link is the address, and the next link. */
static void scan_registered(struct scan *scan, remote_addr link)
{
    ruby_label label = label_new(scan, RUBY_STEP_VM, REGISTERED_ROOT);
    for (int count = 0; link && count < MOST_REGISTERED; count++) {
        refer(scan, label, scan_word(scan, scan_word(scan, link, 0), 0));
        link = scan_word(scan, link, WORD);
    }
}

static void refer_to_finalizers(struct scan *scan, uint64_t object, uint64_t finalizers)
{
    (void)object;
    refer(scan, label_of(LABEL_STEP, scan->graph->steps.count - 1), finalizers);
}

/* The fields before objspace are all of the VM's values. Those after it have moved with it. */
void scan_vm(struct scan *scan, const struct ruby_data *vm)
{
    const struct ruby_layout *l = scan->layout;
    refer_fields(scan, vm->payload, WORD, l->vm_objspace);
    for (layout_value at = l->vm_root_box; at >= 0 && at <= l->vm_main_box; at += WORD)
        refer_fields(scan, scan_word(scan, vm->payload, at), 0, l->box_size);
    if (l->vm_ractors < 0)
        return;
    vec_each (ractor, &scan->request->world->ractors)
        refer(scan, NO_LABEL, scan_word(scan, ractor->address, 0));
    refer_span(scan, NO_LABEL,
               (struct ruby_span){member(vm->payload, l->vm_objspace), GLOBAL_CALL_CACHES});
}

void scan_roots(struct scan *scan)
{
    const struct ruby_layout *l = scan->layout;
    const struct ruby_roots *roots = &scan->vm->facts.roots;
    each_id_entry(scan, scan->request->tables.globals, refer_to_global);
    scan->graph->lacks_globals = !scan->request->tables.globals;
    vec_each (ractor, &scan->request->world->ractors) {
        if (l->vm_ractors >= 0)
            refer(
                scan,
                label_new(scan, RUBY_STEP_THREAD,
                          ractor == scan->request->world->ractors.items ? "Ractor.main" : "Ractor"),
                scan_word(scan, ractor->address, 0));
        vec_each (address, &ractor->threads.members) {
            struct ruby_thread thread;
            if (ruby_thread_read(scan->vm, *address, &thread))
                refer(scan, thread_label(scan, &thread), thread.self);
        }
    }
    label_new(scan, RUBY_STEP_VM, FINALIZERS_ROOT);
    each_st_entry(scan, scan_word(scan, scan->vm->objspace, l->gc_finalizers), refer_to_finalizers);
    scan_registered(scan, l->vm_registered >= 0
                              ? scan_word(scan, roots->vm, l->vm_registered)
                              : scan_word(scan, scan->vm->objspace, l->gc_registered));
    refer(scan, label_new(scan, RUBY_STEP_VM, "(symbols)"), scan_word(scan, roots->symbols, 0));
    refer(scan, label_new(scan, RUBY_STEP_VM, "(VM)"), scan_word(scan, roots->vm, l->vm_self));
}
