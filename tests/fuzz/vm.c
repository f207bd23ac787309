/* Reading a VM out of any bytes, and with any layout. */
#include "fuzz/vm.h"
#include "../../src/ruby/attach/attach.h"
#include "../../src/ruby/values/reader.h"
#include "fuzz/values.h"
#include "rbsample/base/alloc.h"
#include "rbsample/ruby/heap.h"

DEFINE_SCOPED(struct ruby_vm, ruby_vm_free)

struct piece {
    struct fuzz_vm_piece place;
    const uint8_t *bytes;
};

struct pieces {
    struct memory memory;
    VEC(struct piece) all;
    size_t reads_left; /* a list may be as long as its limit, which is slow but no finding */
};

static bool read_range(struct pieces *pieces, const struct memory_range *range)
{
    vec_each (piece, &pieces->all) {
        uint64_t offset = range->address - piece->place.address;
        if (offset <= piece->place.size && range->size <= piece->place.size - offset) {
            memcpy(range->bytes, piece->bytes + offset, range->size);
            return true;
        }
    }
    return false;
}

static size_t read_pieces(struct memory *memory, const struct memory_range *ranges, size_t count)
{
    struct pieces *pieces = CONTAINER_OF(memory, struct pieces, memory);
    size_t done = 0;
    for (; done < count && pieces->reads_left > 0 && read_range(pieces, &ranges[done]); done++)
        pieces->reads_left--;
    return done;
}

static char *describe(const struct ruby_stack *stack)
{
    char *text = xstrdup("");
    vec_each (frame, &stack->frames) {
        if (!frame->method)
            continue;
        char *longer = xasprintf("%s%s:%u;", text, frame->method->label, frame->line);
        free(text);
        text = longer;
    }
    return text;
}

static void read_thread(struct ruby_vm *vm, remote_addr address, struct ruby_stack_copy *copy,
                        fuzz_stack_list *stacks)
{
    struct ruby_thread thread;
    struct ruby_native_thread native;
    address_list joiners = {0};
    if (!ruby_thread_read(vm, address, &thread))
        return;
    ruby_thread_native(vm, &thread, &native);
    free(ruby_thread_name(vm, &thread));
    ruby_thread_lock_holder(vm, &thread);
    ruby_thread_joiners(vm, &thread, &joiners);
    vec_free(&joiners);

    struct ruby_stack_hint hint = {0};
    struct ruby_stack stack = {0};
    for (int stopped = 0; stopped <= 1; stopped++) {
        struct ruby_stack_request request = {.thread = address, .hint = &hint, .stopped = stopped};
        if (!ruby_stack_copy(vm, &request, copy))
            continue;
        free(ruby_fiber_label(vm, copy, 0, "rbsample", &(remote_addr){0}));
        if (ruby_stack_name(vm, copy, &stack) == RUBY_NAMING_DONE)
            vec_push(stacks, describe(&stack));
    }
    vec_free(&stack.frames);
}

void fuzz_vm_read(struct memory *memory, const struct ruby_vm_info *facts, fuzz_stack_list *stacks)
{
    struct ruby_vm *checked = ruby_vm_new(memory, facts);
    ruby_vm_check(checked, NULL);
    ruby_vm_free(checked);

    struct ruby_vm *vm = ruby_vm_new(memory, facts);
    SCOPED_FREE struct ruby_stack_copy *copy = xcalloc(1, sizeof *copy);
    struct ruby_world world = {0};
    struct ruby_allocated allocated;
    ruby_gc_allocated(vm, &allocated);
    ruby_world_update(vm, &world);
    vec_each (ractor, &world.ractors) {
        vec_each (thread, &ractor->threads.members)
            read_thread(vm, *thread, copy, stacks);
    }
    ruby_world_free(&world);
    ruby_stack_copy_free(copy);
    ruby_vm_free(vm);
}

static void add_line(fuzz_stack_list *lines, const struct ruby_frame *frame, const char *part,
                     char *shown)
{
    if (shown)
        vec_push(lines, xasprintf("%s:%u %s %s", frame->method->label, frame->line, part, shown));
    free(shown);
}

static void read_frame_values(struct ruby_vm *vm, const struct ruby_frame *frame,
                              fuzz_stack_list *lines)
{
    ruby_value value;
    if (ruby_frame_self(vm, frame, &value) == RUBY_FOUND)
        add_line(lines, frame, "self", fuzz_value_show(vm, value));
    if (ruby_frame_argument(vm, frame, 0, &value) == RUBY_FOUND)
        add_line(lines, frame, "argument", fuzz_value_show(vm, value));
    add_line(lines, frame, "locals", fuzz_locals_show(vm, frame));
    ruby_frame_call(vm, frame, 0);
}

void fuzz_values_read(struct memory *memory, const struct ruby_vm_info *facts,
                      fuzz_stack_list *lines)
{
    SCOPED(ruby_vm_free_scoped) struct ruby_vm *vm = ruby_vm_new(memory, facts);
    SCOPED_FREE struct ruby_stack_copy *copy = xcalloc(1, sizeof *copy);
    struct ruby_world world = {0};
    struct ruby_stack stack = {0};
    ruby_world_update(vm, &world);
    /* The second thread is the one whose frames hold the most. */
    const address_list *threads =
        world.ractors.count ? &world.ractors.items->threads.members : NULL;
    struct ruby_stack_request request = {
        .thread = threads && threads->count > 1 ? threads->items[1] : 0,
        .hint = &(struct ruby_stack_hint){0},
    };
    if (ruby_stack_copy(vm, &request, copy) &&
        ruby_stack_name(vm, copy, &stack) == RUBY_NAMING_DONE &&
        ruby_values_begin(vm, copy, false)) {
        vec_each (frame, &stack.frames) {
            if (frame->method)
                read_frame_values(vm, frame, lines);
        }
        ruby_values_end(vm);
    }
    vec_free(&stack.frames);
    ruby_world_free(&world);
    ruby_stack_copy_free(copy);
}

static void read_pool(struct ruby_vm *vm, const struct ruby_pool *pool)
{
    struct ruby_page page;
    struct ruby_object object;
    byte_list scratch = {0};
    address_list slots = {0};
    if (!ruby_page_read(vm, pool->page, &page))
        return;
    ruby_page_free_slots(vm, &page, &scratch, &slots);
    ruby_new_object_read(vm, page.start, &object);
    ruby_slots_read(vm, &(struct ruby_slot_state){.slot = ruby_page_slot(vm, &page, page.start)},
                    1);
    vec_free(&scratch);
    vec_free(&slots);
}

uint64_t fuzz_heap_read(struct memory *memory, const struct ruby_vm_info *facts)
{
    SCOPED(ruby_vm_free_scoped) struct ruby_vm *vm = ruby_vm_new(memory, facts);
    struct error error;
    if (!ruby_heap_is_readable(vm, &error))
        return 0;
    struct ruby_world world = {0};
    ruby_world_update(vm, &world);
    vec_each (ractor, &world.ractors) {
        struct ruby_newobj_cache allocator;
        bool is_read = ruby_newobj_cache_verify(vm, ractor->address) &&
                       ruby_newobj_cache_read(vm, ractor->address, &allocator);
        for (size_t i = 0; is_read && i < allocator.pool_count; i++)
            read_pool(vm, &allocator.pools[i]);
    }
    ruby_world_free(&world);

    struct ruby_census census = {0};
    uint64_t objects = 0;
    bool is_whole = ruby_census_take(vm, &census);
    vec_each (row, &census.rows) {
        objects += row->objects;
        if (row - census.rows.items < 20)
            ruby_class_name(vm, row->klass);
    }
    ruby_census_free(&census);
    return is_whole ? objects : 0;
}

void fuzz_stacks_free(fuzz_stack_list *stacks)
{
    vec_each (stack, stacks)
        free(*stack);
    vec_free(stacks);
}

static size_t read_input(const uint8_t *data, size_t size, const struct ruby_layout *layout)
{
    struct fuzz_vm_header header;
    struct pieces pieces = {.memory.read = read_pieces, .reads_left = 20000};
    memcpy(&header, data, sizeof header);
    struct piece piece;
    for (size_t at = sizeof header; size - at >= sizeof piece.place; at += piece.place.size) {
        memcpy(&piece.place, data + at, sizeof piece.place);
        at += sizeof piece.place;
        piece.place.size = piece.place.size < size - at ? piece.place.size : size - at;
        piece.bytes = data + at;
        vec_push(&pieces.all, piece);
    }
    /* A feature is on only if its fields are there, as after the checks. */
    const struct arch *arch = arch_named("x86_64"); /* which the corpus was made on */
    struct ruby_vm_info facts = {.arch = arch,
                                 .layout = *layout,
                                 .roots = header.roots,
                                 .pthread_tid_offset = arch->pthread_tid_offset};
    facts.has[RUBY_FEATURE_FIBERS] = layout->fiber_resumer >= 0;
    facts.has[RUBY_FEATURE_GC] =
        (layout->gc_mode | layout->gc_running | layout->gc_compacting | layout->gc_minor |
         layout->gc_count | layout->gc_minor_count | layout->gc_major_count) >= 0;
    facts.has[RUBY_FEATURE_VALUES] =
        facts.has[RUBY_FEATURE_GC] && ruby_values_are_described(layout);
    fuzz_stack_list stacks = {0};
    fuzz_vm_read(&pieces.memory, &facts, &stacks);
    fuzz_heap_read(&pieces.memory, &facts);
    size_t count = stacks.count;
    fuzz_values_read(&pieces.memory, &facts, &stacks);
    fuzz_stacks_free(&stacks);
    vec_free(&pieces.all);
    return count;
}

size_t fuzz_vm_input(const uint8_t *data, size_t size)
{
    /* Parsing the built-in layouts is most of the work of a run, so each is kept. */
    static TABLE(struct known_layout {
        char version[16];
        ruby_layout_list candidates;
    }) known;
    char version[16] = "";
    bool added;
    if (size < sizeof(struct fuzz_vm_header))
        return 0;
    memcpy(version, data, strnlen((const char *)data, strlen("3.4.8")));
    struct known_layout *row = table_put(&known, &version, &added);
    if (added) {
        struct ruby_layout like = {.arch = arch_named("x86_64"), .libc = LIBC_GNU};
        memcpy(like.version, version, sizeof version);
        ruby_layout_candidates(&like, &row->candidates);
    }
    return row->candidates.count ? read_input(data, size, row->candidates.items) : 0;
}

size_t fuzz_layout_input(const uint8_t *data, size_t size, const uint8_t *vm_input, size_t vm_size)
{
    struct ruby_layout layout;
    struct error error;
    if (!ruby_layout_parse((const char *)data, size, &layout, &error))
        return 0;
    free(ruby_layout_print(&layout));
    return read_input(vm_input, vm_size, &layout);
}
