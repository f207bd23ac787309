/* Reading a heap once or twice, and making a report of it. */
#include "hold.h"
#include "owner_tree.h"
#include "rbsample/record/discovery/discovery.h"

enum {
    /* Finding the owners takes at most twice as much memory again as the graph does. */
    OWNERS_MEMORY_FACTOR = 3,
    SMALLEST_DOUBTED_GAIN = 64 << 10
};
static const nanoseconds EXIT_POLL = 100 * MILLISECOND;

struct inspector {
    const struct heap_request *request;
    struct heap_report *report;
    struct target *target;
    struct heap_reading reading;
    struct ruby_census census;
    struct ruby_tables tables;
    struct ruby_graph graph;
    struct paths paths;
    bool finds_owners;
    bool is_dumped;     /* the reading that is under way */
    uint64_t allowance; /* for its graph */
    int first_missing_tables;
    nanoseconds read_at;
};

static void announce(const struct inspector *self, enum heap_stage stage)
{
    if (self->request->listener)
        self->request->listener->began(self->request->listener, stage);
}

static bool refuse(const struct inspector *self, struct error *error)
{
    error_set(error, "the heap of process %d is too large to be read", self->target->process->pid);
    error->is_limit = true;
    return false;
}

static bool explain_failure(const struct inspector *self, struct error *error)
{
    const struct process *process = self->target->process;
    if (self->reading.outcome == HEAP_READ_REFUSED)
        return refuse(self, error);
    if (process->memory.is_frozen) {
        error_set(error, "the heap in %s could not be walked: parts of it are missing",
                  self->request->core);
        return error_remedy(error, "The core may have been cut short by `ulimit -c` or a full "
                                   "disk, or made with a coredump_filter that leaves memory out.");
    }
    if (process_is_gone(process))
        return error_set(error, "process %d has exited", process->pid);
    error_set(error,
              "the heap of process %d could not be walked: it stayed in GC, or is not laid "
              "out as expected",
              process->pid);
    return error_remedy(error, "Try again. If it fails again, install this Ruby's debug symbols.");
}

static bool take_reading(struct inspector *self, struct heap_reading reading, struct error *error)
{
    bool is_nonblocking = self->request->options.nonblocking || self->request->core;
    self->reading = reading;
    if (!heap_hold_and_read(self->target, is_nonblocking, &self->reading, error))
        return false;
    self->report->paused += self->reading.paused;
    self->report->gc_runs = self->reading.gc_runs;
    self->report->is_exact &= self->reading.is_exact;
    return self->reading.outcome == HEAP_READ || explain_failure(self, error);
}

static enum heap_read count_classes(struct heap_reading *reading, const struct ruby_world *world,
                                    struct ruby_graph_guard *guard)
{
    (void)world;
    (void)guard;
    struct inspector *self = CONTAINER_OF(reading, struct inspector, reading);
    return ruby_census_take(self->target->vm, &self->census) ? HEAP_READ : HEAP_READ_FAILED;
}

static void name_classes(struct heap_reading *reading)
{
    struct inspector *self = CONTAINER_OF(reading, struct inspector, reading);
    struct heap_report *report = self->report;
    SCOPED(strings_free) struct strings names = {0};
    report->rows.count = 0;
    report->total = (struct heap_amount){0};
    report->free_slots = self->census.free_slots;
    ruby_census_complete(self->target->vm, &self->census);
    vec_each (found, &self->census.rows) {
        const char *name = ruby_class_name(self->target->vm, found->klass);
        struct heap_amount amount = {(int64_t)found->objects, (int64_t)found->bytes};
        bool added;
        string_id id = strings_intern(&names, name, &added);
        if (added)
            vec_push(&report->rows,
                     (struct heap_row){.name = strings_keep(&report->strings, name)});
        heap_amount_add(&report->rows.items[id - 1].amount, amount, 1);
        heap_amount_add(&report->total, amount, 1);
    }
    heap_rows_sort(&report->rows);
}

static enum heap_read copy_graph(struct heap_reading *reading, const struct ruby_world *world,
                                 struct ruby_graph_guard *guard)
{
    struct inspector *self = CONTAINER_OF(reading, struct inspector, reading);
    struct ruby_graph_request request = {
        .tables = self->tables,
        .world = world,
        .max_memory = self->allowance,
        .resident = process_resident(self->target->process),
        .wants_details = self->is_dumped,
        .wants_strings = self->is_dumped && self->request->dumps_strings,
        .guard = guard,
    };
    self->read_at = clock_now();
    enum ruby_graph_copy copy = ruby_graph_copy(self->target->vm, &request, &self->graph);
    if (copy == RUBY_GRAPH_COPIED)
        return HEAP_READ;
    return copy == RUBY_GRAPH_TOO_LARGE ? HEAP_READ_REFUSED : HEAP_READ_FAILED;
}

static int missing_tables(const struct ruby_graph *graph)
{
    return graph->lacks_globals + graph->lacks_generic_ivars;
}

static void note_gaps(struct inspector *self)
{
    struct heap_report *report = self->report;
    const struct ruby_graph *graph = &self->graph;
    vec_each (type, &graph->opaque) {
        if (type->objects)
            vec_push(&report->opaque, (struct heap_row){strings_keep(&report->strings, type->name),
                                                        {.objects = (int64_t)type->objects}});
    }
    heap_rows_sort(&report->opaque);
    if (self->first_missing_tables > missing_tables(graph)) {
        struct error *late = vec_extend(&report->warnings, 1);
        error_set(late, "one of Ruby's tables of variables was found only for the second reading, "
                        "so all that they hold counts as gained");
        error_remedy(late, "Try again.");
    }
    if (!missing_tables(graph))
        return;
    struct error *warning = vec_extend(&report->warnings, 1);
    error_set(warning, "Ruby's table of %s was not found, so what they hold counts as unreached",
              graph->lacks_globals ? "global variables"
                                   : "the instance variables of Strings, Arrays and the like");
    error_remedy(warning, "Try again. If that does not help, this Ruby needs a newer rbsample.");
}

static bool read_graph(struct inspector *self, bool is_last, struct owner_tree *tree,
                       struct error *error)
{
    struct target *target = self->target;
    struct elf_image *image = elf_space_image(target->space, ruby_vm_info(target->vm)->library);
    announce(self, HEAP_COPYING);
    ruby_tables_find(target->vm, image, &self->tables);
    self->is_dumped = is_last && self->request->dump;
    struct heap_budget *budget = self->request->budget;
    self->allowance = budget->bytes(budget) / (self->finds_owners ? OWNERS_MEMORY_FACTOR : 1);
    if (!ruby_graph_reserve(target->vm, self->allowance, &self->graph))
        return refuse(self, error);
    if (!take_reading(self, (struct heap_reading){.read = copy_graph}, error))
        return false;
    if (self->is_dumped) {
        announce(self, HEAP_DUMPING);
        ruby_graph_dump(&self->graph, self->request->dump);
    }
    if (self->finds_owners) {
        announce(self, HEAP_FINDING_OWNERS);
        ruby_graph_root_modules(&self->graph);
        owner_tree_build(tree, &self->graph, target->vm, &self->paths);
    } else {
        owner_tree_tally(tree, &self->graph, &self->paths);
    }
    if (is_last)
        note_gaps(self);
    else
        self->first_missing_tables = missing_tables(&self->graph);
    ruby_graph_free(&self->graph);
    return true;
}

static void add_row(heap_row_list *rows, const char *name, struct heap_amount amount,
                    struct heap_amount *total)
{
    if (amount.objects || amount.bytes)
        vec_push(rows, (struct heap_row){name, amount});
    heap_amount_add(total, amount, 1);
}

static void list_classes(struct heap_report *report, struct owner_tree *tree,
                         const struct owner_tree *earlier)
{
    for (size_t i = 0; earlier && i < earlier->classes.count; i++) {
        const struct class_tally *old = &earlier->classes.items[i];
        struct class_tally *klass = table_put(&tree->classes, &old->name, NULL);
        heap_amount_add(&klass->reached, old->reached, -1);
        heap_amount_add(&klass->unreached_old, old->unreached_old, -1);
    }
    vec_each (klass, &tree->classes) {
        const char *name = strings_text(&report->strings, klass->name);
        struct heap_amount shown = klass->reached;
        heap_amount_add(&shown, klass->unreached, !earlier);
        heap_amount_add(&report->reached, klass->reached, 1);
        heap_amount_add(&report->unreached, klass->unreached, 1);
        add_row(&report->rows, name, shown, &report->total);
        add_row(&report->unreached_old_rows, name, klass->unreached_old, &report->unreached_old);
    }
    heap_rows_sort(&report->rows);
    heap_rows_sort(&report->unreached_old_rows);
    report->free_slots = tree->free_slots;
}

static void wait_until(const struct inspector *self, nanoseconds time)
{
    announce(self, HEAP_WAITING);
    for (nanoseconds now; (now = clock_now()) < time && !process_is_gone(self->target->process);)
        clock_sleep_until(time - now < EXIT_POLL ? time : now + EXIT_POLL);
}

static void check_largest_gain(struct heap_report *report)
{
    int64_t gain = report->owners.count ? report->owners.items->amount.bytes : 0;
    if (gain < SMALLEST_DOUBTED_GAIN || report->total.bytes > gain / 2)
        return;
    struct error *warning = vec_extend(&report->warnings, 1);
    error_set(warning, "other owners lost most of what %s gained, so that may only have moved",
              report->owners.items->path);
    error_remedy(warning, "Run it again, or for longer. A leak gains each time.");
}

static bool study_graph(struct inspector *self, struct error *error)
{
    const struct heap_request *request = self->request;
    SCOPED(owner_tree_free) struct owner_tree first = {0};
    SCOPED(owner_tree_free) struct owner_tree last = {0};
    if (!ruby_graph_is_readable(self->target->vm, error) ||
        (request->growth && !read_graph(self, false, &first, error)))
        return false;
    nanoseconds start = self->read_at;
    if (request->growth)
        wait_until(self, start + request->growth);
    if (!read_graph(self, true, &last, error))
        return false;
    const struct owner_tree *earlier = request->growth ? &first : NULL;
    self->report->has_graph = self->finds_owners;
    self->report->interval = earlier ? self->read_at - start : 0;
    list_classes(self->report, &last, earlier);
    if (!request->most_owners)
        return true;
    if (earlier)
        owners_follow_moves(&first, &last, &self->paths);
    owners_rank(&last, earlier, &self->paths, request->most_owners, self->report);
    if (earlier)
        check_largest_gain(self->report);
    return true;
}

static void inspector_free(struct inspector *self)
{
    ruby_census_free(&self->census);
    ruby_graph_free(&self->graph);
    table_free(&self->paths.all);
}

bool heap_inspect(const struct heap_request *request, struct heap_report *report,
                  struct error *error)
{
    SCOPED(discovery_free_scoped) struct discovery *discovery = discovery_new(&request->options);
    struct target *target =
        request->core ? discovery_attach_core(discovery, request->core, request->root, error)
                      : discovery_attach_one(discovery, request->pid, error);
    *report = (struct heap_report){.is_exact = true};
    for (struct error warning; discovery_next_warning(discovery, &warning);)
        vec_push(&report->warnings, warning);
    if (!target || !ruby_heap_is_readable(target->vm, error))
        return false;
    report->pid = target->process->pid;
    report->title = strings_keep(&report->strings, target->first_title);
    report->ruby_version = strings_keep(&report->strings, ruby_vm_info(target->vm)->version);
    SCOPED(inspector_free)
    struct inspector self = {.request = request,
                             .report = report,
                             .target = target,
                             .paths.strings = &report->strings,
                             .finds_owners = request->most_owners || request->growth};
    if (self.finds_owners || request->dump)
        return study_graph(&self, error);
    return take_reading(
        &self, (struct heap_reading){.read = count_classes, .complete = name_classes}, error);
}

void heap_report_free(struct heap_report *report)
{
    vec_each (owner, &report->owners)
        vec_free(&owner->holds);
    vec_free(&report->owners);
    vec_free(&report->rows);
    vec_free(&report->unreached_old_rows);
    vec_free(&report->opaque);
    vec_free(&report->warnings);
    strings_free(&report->strings);
}
