/* A heap's report, as JSON and as text. */
#include "heap_output.h"
#include "rbsample/report/output/phrase.h"

#include <jansson.h>

enum {
    CLASSES_IN_A_LINE = 3,
    CLASSES_BESIDE_OWNERS = 10
};

static json_t *rows_json(const heap_row_list *rows, size_t most)
{
    json_t *list = json_array();
    for (size_t i = 0; i < rows->count && i < most; i++)
        json_array_append_new(list, json_pack("{ss sI sI}", "name", rows->items[i].name, "objects",
                                              (json_int_t)rows->items[i].amount.objects, "bytes",
                                              (json_int_t)rows->items[i].amount.bytes));
    return list;
}

static json_t *owners_json(const struct heap_report *report)
{
    json_t *list = json_array();
    vec_each (owner, &report->owners)
        json_array_append_new(
            list, json_pack("{ss ss sI sI sI ss? so}", "path", owner->path, "class",
                            owner->class_name, "objects", (json_int_t)owner->amount.objects,
                            "bytes", (json_int_t)owner->amount.bytes, "instances",
                            (json_int_t)owner->instances, "shared_with", owner->shared_with,
                            "holds", rows_json(&owner->holds, SIZE_MAX)));
    return list;
}

static json_t *reach_json(const struct heap_view *view)
{
    const struct heap_report *report = view->report;
    json_t *opaque = json_array();
    vec_each (type, &report->opaque)
        json_array_append_new(opaque, json_pack("{ss sI}", "name", type->name, "objects",
                                                (json_int_t)type->amount.objects));
    return json_pack(
        "{sI sI sI sI s{sI sI so} so}", "reached_objects", (json_int_t)report->reached.objects,
        "reached_bytes", (json_int_t)report->reached.bytes, "unreached_objects",
        (json_int_t)report->unreached.objects, "unreached_bytes",
        (json_int_t)report->unreached.bytes, "unreached_old", "objects",
        (json_int_t)report->unreached_old.objects, "bytes", (json_int_t)report->unreached_old.bytes,
        "rows", rows_json(&report->unreached_old_rows, view->most_rows), "opaque_types", opaque);
}

void heap_print_json(const struct heap_view *view)
{
    const struct heap_report *report = view->report;
    json_auto_t *root = json_pack(
        "{si ss sI sI sI sI sf sb}", "pid", report->pid, "ruby", report->ruby_version, "objects",
        (json_int_t)report->total.objects, "bytes", (json_int_t)report->total.bytes, "free_slots",
        (json_int_t)report->free_slots, "gc_count", (json_int_t)report->gc_runs, "paused_ms",
        (double)report->paused / (double)MILLISECOND, "exact", report->is_exact);
    if (report->interval)
        json_object_set_new(root, "growth_ms",
                            json_real((double)report->interval / (double)MILLISECOND));
    if (view->shows_owners)
        json_object_set_new(root, "owners", owners_json(report));
    if (report->has_graph)
        json_object_update_new(root, reach_json(view));
    json_object_set_new(root, "rows", rows_json(&report->rows, view->most_rows));
    json_dumpf(root, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    putchar('\n');
}

static struct phrase with_sign(const struct heap_report *report, int64_t value, struct phrase size)
{
    struct phrase phrase;
    const char *sign = value < 0 ? "-" : report->interval ? "+" : "";
    (void)snprintf(phrase.text, sizeof phrase.text, "%s%.38s", sign, size.text);
    return phrase;
}

static struct phrase bytes_of(const struct heap_report *report, int64_t bytes)
{
    return with_sign(report, bytes, phrase_of_amount(UNIT_BYTES, (uint64_t)llabs(bytes)));
}

static struct phrase count_of(const struct heap_report *report, int64_t count)
{
    return with_sign(report, count, phrase_of_count((uint64_t)llabs(count)));
}

/* A share of a change that is itself a sum of gains and losses would mean nothing. */
static void print_amount(const struct heap_report *report, struct heap_amount amount, int64_t whole)
{
    if (report->interval)
        printf("%16s", bytes_of(report, amount.bytes).text);
    else
        printf("%6.1f%% %8s", percent_of((uint64_t)amount.bytes, (uint64_t)whole),
               bytes_of(report, amount.bytes).text);
    printf(" %13s  ", count_of(report, amount.objects).text);
}

static void print_largest(const struct heap_report *report, const heap_row_list *rows)
{
    for (size_t i = 0; i < rows->count && i < CLASSES_IN_A_LINE && rows->items[i].amount.bytes > 0;
         i++)
        printf("%s%s %s (%s)", i ? ", " : "", count_of(report, rows->items[i].amount.objects).text,
               rows->items[i].name, bytes_of(report, rows->items[i].amount.bytes).text);
}

static void print_owner(const struct heap_report *report, const struct heap_owner *owner)
{
    print_amount(report, owner->amount, report->reached.bytes);
    if (owner->instances > 1)
        printf("%s  (%s objects, such as %s)\n", owner->path,
               phrase_of_count(owner->instances).text, owner->class_name);
    else
        printf(*owner->class_name == '(' ? "%s  %s\n" : "%s  (%s)\n", owner->path,
               owner->class_name);
    if (owner->holds.count > 1 || (owner->holds.count && owner->amount.objects > 1)) {
        printf("%34s", "");
        print_largest(report, &owner->holds);
        putchar('\n');
    }
    if (owner->shared_with)
        printf("%34salso held by %s\n", "", owner->shared_with);
}

static void print_owners(const struct heap_report *report)
{
    if (report->owners.count == 0)
        printf("No owner gained anything. If the leak is slow, give --growth more time.\n");
    else
        printf("%16s %13s  %s\n", "bytes", "objects", "owner, and what it alone keeps alive");
    vec_each (owner, &report->owners)
        print_owner(report, owner);
    putchar('\n');
}

static void print_classes(const struct heap_view *view)
{
    const struct heap_report *report = view->report;
    size_t most = view->shows_owners && view->most_rows > CLASSES_BESIDE_OWNERS
                      ? CLASSES_BESIDE_OWNERS
                      : view->most_rows;
    size_t shown = most < report->rows.count ? most : report->rows.count;
    if (shown == 0)
        return;
    printf("%16s %13s  %s\n", "bytes", "objects", "class");
    for (const struct heap_row *row = report->rows.items; row < report->rows.items + shown; row++) {
        print_amount(report, row->amount, report->total.bytes);
        printf("%s\n", row->name);
    }
    putchar('\n');
    if (shown < report->rows.count && !view->shows_owners)
        printf("That is %zu of %s classes; --limit shows more.\n", shown,
               phrase_of_count(report->rows.count).text);
}

static void print_unreached(const struct heap_report *report)
{
    printf("%s objects of %s were not reached: they are garbage, or only C code holds them.\n",
           phrase_of_count((uint64_t)report->unreached.objects).text,
           phrase_of_amount(UNIT_BYTES, (uint64_t)report->unreached.bytes).text);
    if (report->unreached_old.bytes <= 0)
        return;
    printf("Those that are old, which only a major GC frees, come to %s: ",
           bytes_of(report, report->unreached_old.bytes).text);
    print_largest(report, &report->unreached_old_rows);
    printf(".\n");
    for (size_t i = 0; i < report->opaque.count && i < CLASSES_IN_A_LINE; i++)
        printf("%s%s %s", i ? ", " : "The commonest C objects whose references are unknown: ",
               phrase_of_count((uint64_t)report->opaque.items[i].amount.objects).text,
               report->opaque.items[i].name);
    if (report->opaque.count > 0)
        printf(".\n");
}

void heap_print_text(const struct heap_view *view)
{
    const struct heap_report *report = view->report;
    printf("Process %d, Ruby %s: %s\n", report->pid, report->ruby_version, report->title);
    if (report->interval)
        printf("In %s, what is reachable changed by %s objects and %s.\n\n",
               phrase_of_time(report->interval).text, count_of(report, report->total.objects).text,
               bytes_of(report, report->total.bytes).text);
    else
        printf(
            "%s objects take %s, with garbage that is yet to be collected. %s slots are free.\n\n",
            count_of(report, report->total.objects).text,
            bytes_of(report, report->total.bytes).text, phrase_of_count(report->free_slots).text);
    if (view->shows_owners)
        print_owners(report);
    print_classes(view);
    if (report->has_graph)
        print_unreached(report);
    if (report->paused)
        printf("The target was paused for %s.\n", phrase_of_time(report->paused).text);
    else if (!view->is_core)
        printf("The target was paused for 0 ms: it did not have to be stopped.\n");
}
