/*
 * Cutting the tree of owners into rows that do not overlap. A row gives way to its children when a
 * few named ones account for most of it, so that it ends at the collection that holds the memory.
 */
#include "owner_tree.h"
#include "rbsample/base/alloc.h"

enum {
    /* More elements than this are the contents of a collection, and not a way to something else. */
    MOST_ELEMENTS_PASSED = 16,
    MOST_HOLDINGS = 8
};
/* The share of an object that makes a child one of its main ones, and that those must have in all.
 */
static const double MAIN_CHILD = 0.1;
static const double MAIN_CHILDREN = 0.75;
/* A module, a thread or a closure is only a place for variables, and gives way sooner. */
static const double SCOPE_CHILDREN = 0.5;

#define NO_ROW UINT32_MAX

struct branch {
    owner_id parent;
    owner_id first_child;
    owner_id next;
    struct heap_amount amount; /* with its children's, and less what it had before */
    int64_t own_loss;          /* in bytes, of what has no longer path */
    bool has_same_instances;
    bool gives_way;
    uint32_t row;
};

/* The owners that have one path, in one reading. */
struct namesakes {
    owner_id leader; /* which stands for them all, or zero */
    uint64_t instances;
    int64_t own_bytes;
    struct heap_amount amount; /* with that of every longer path */
};

struct cut {
    const struct owner_tree *tree;
    const struct paths *paths;
    bool is_of_growth;
    struct branch *branches;
    struct namesakes *by_path; /* for growth */
};

static void add_up(struct cut *cut)
{
    for (owner_id id = 1; id < cut->tree->owners.count; id++) {
        for (owner_id at = id; at; at = cut->branches[at].parent)
            heap_amount_add(&cut->branches[at].amount, cut->tree->owners.items[id].own, 1);
    }
}

static struct namesakes *sum_by_path(const struct owner_tree *tree, const struct paths *paths)
{
    struct namesakes *sums = xcalloc(paths->all.count, sizeof *sums);
    vec_each (owner, &tree->owners) {
        sums[owner->key.path].instances += owner->instances;
        sums[owner->key.path].own_bytes += owner->own.bytes;
        for (path_id at = owner->key.path; at; at = path_at(paths, at)->parent)
            heap_amount_add(&sums[at].amount, owner->own, 1);
    }
    return sums;
}

/* A shared owner by a variable's name is only a part of what the variable holds. */
static bool is_better_leader(const struct cut *cut, owner_id id, owner_id other)
{
    const struct owner_key *key = &cut->tree->owners.items[id].key;
    if (path_at(cut->paths, key->path)->name &&
        key->is_shared != cut->tree->owners.items[other].key.is_shared)
        return !key->is_shared;
    return cut->branches[id].amount.bytes > cut->branches[other].amount.bytes;
}

static void choose_leaders(struct cut *cut)
{
    for (owner_id id = 1; id < cut->tree->owners.count; id++) {
        path_id path = cut->tree->owners.items[id].key.path;
        owner_id *leader = &cut->by_path[path].leader;
        if (path && (!*leader || is_better_leader(cut, id, *leader)))
            *leader = id;
    }
}

/* Of the path, or else of the longest start of it that has one. */
static owner_id nearest_leader(const struct cut *cut, path_id path)
{
    while (path && !cut->by_path[path].leader)
        path = path_at(cut->paths, path)->parent;
    return cut->by_path[path].leader;
}

/*
 * A passing reference, from a stack or from a copy, changes what dominates an object, and that must
 * not read as growth. It seldom changes the object's path, so growth is reckoned on the tree of
 * paths.
 */
static void regroup_for_growth(struct cut *cut, const struct owner_tree *earlier)
{
    SCOPED_FREE struct namesakes *before = sum_by_path(earlier, cut->paths);
    cut->by_path = sum_by_path(cut->tree, cut->paths);
    choose_leaders(cut);
    for (owner_id id = 1; id < cut->tree->owners.count; id++) {
        path_id path = cut->tree->owners.items[id].key.path;
        const struct namesakes *now = &cut->by_path[path];
        struct branch *branch = &cut->branches[id];
        *branch = (struct branch){.parent = now->leader, .row = NO_ROW};
        if (now->leader != id)
            continue;
        branch->parent = nearest_leader(cut, path_at(cut->paths, path)->parent);
        branch->has_same_instances = before[path].instances == now->instances;
        branch->own_loss = before[path].own_bytes - now->own_bytes;
        branch->amount = now->amount;
        heap_amount_add(&branch->amount, before[path].amount, -1);
    }
}

static void cut_start(struct cut *cut, const struct owner_tree *earlier)
{
    size_t count = cut->tree->owners.count;
    cut->branches = xcalloc(count, sizeof *cut->branches);
    for (owner_id id = 0; id < count; id++)
        cut->branches[id] =
            (struct branch){.parent = cut->tree->owners.items[id].key.parent, .row = NO_ROW};
    add_up(cut);
    if (earlier)
        regroup_for_growth(cut, earlier);
    for (owner_id id = (owner_id)count - 1; id > 0; id--) {
        struct branch *parent = &cut->branches[cut->branches[id].parent];
        cut->branches[id].next = parent->first_child;
        parent->first_child = id;
    }
}

static bool is_scope(const struct cut *cut, owner_id id)
{
    enum ruby_step_kind kind = path_at(cut->paths, cut->tree->owners.items[id].key.path)->kind;
    return kind == RUBY_STEP_MODULE || kind == RUBY_STEP_THREAD || kind == RUBY_STEP_CLOSURE ||
           kind == RUBY_STEP_FRAME;
}

/* Whether its parent may give way to it. Call it once it is known whether it gives way itself. */
static bool is_worth_a_row(const struct cut *cut, owner_id id)
{
    const struct owner *owner = &cut->tree->owners.items[id];
    const struct branch *branch = &cut->branches[id];
    if (owner->key.is_shared && !cut->is_of_growth)
        return true;
    if (path_at(cut->paths, owner->key.path)->name && !owner->key.is_shared)
        return !owner->is_recursive || is_scope(cut, branch->parent);
    return branch->gives_way;
}

static bool may_pass_through(const struct cut *cut, owner_id id)
{
    const struct owner *owner = &cut->tree->owners.items[id];
    enum ruby_step_kind kind = path_at(cut->paths, owner->key.path)->kind;
    if (kind != RUBY_STEP_ELEMENT && kind != RUBY_STEP_INTERNAL && kind != RUBY_STEP_VM)
        return true;
    return cut->is_of_growth && owner->instances > 1 ? cut->branches[id].has_same_instances
                                                     : owner->instances <= MOST_ELEMENTS_PASSED;
}

static void decide(struct cut *cut, owner_id id)
{
    struct branch *branch = &cut->branches[id];
    double whole = (double)branch->amount.bytes;
    double least = is_scope(cut, id) ? 0 : MAIN_CHILD * whole;
    double main = 0;
    for (owner_id child = branch->first_child; child; child = cut->branches[child].next) {
        decide(cut, child);
        double part = (double)cut->branches[child].amount.bytes;
        main += part > least && is_worth_a_row(cut, child) ? part : 0;
    }
    /* Small objects count with their holder. Those that outgrow that seem to be wholly new. */
    bool may_be_outgrown = (double)branch->own_loss > (1 - MAIN_CHILDREN) * main;
    branch->gives_way = main > 0 && !may_be_outgrown && may_pass_through(cut, id) &&
                        main >= (is_scope(cut, id) ? SCOPE_CHILDREN : MAIN_CHILDREN) * whole;
}

struct chosen {
    owner_id id;
    int64_t bytes;
};
typedef VEC(struct chosen) chosen_list;

static void choose(const struct cut *cut, owner_id parent, chosen_list *rows)
{
    for (owner_id id = cut->branches[parent].first_child; id; id = cut->branches[id].next) {
        if (cut->branches[id].gives_way)
            choose(cut, id, rows);
        else if (cut->branches[id].amount.bytes > 0)
            vec_push(rows, (struct chosen){id, cut->branches[id].amount.bytes});
    }
}

static int compare_chosen(const void *left, const void *right)
{
    const struct chosen *a = left;
    const struct chosen *b = right;
    return a->bytes != b->bytes ? (a->bytes > b->bytes ? -1 : 1)
                                : (a->id > b->id) - (a->id < b->id);
}

static int compare_rows(const void *left, const void *right)
{
    const struct heap_row *a = left;
    const struct heap_row *b = right;
    if (a->amount.bytes != b->amount.bytes)
        return a->amount.bytes > b->amount.bytes ? -1 : 1;
    if (a->amount.objects != b->amount.objects)
        return a->amount.objects > b->amount.objects ? -1 : 1;
    return strcmp(a->name, b->name);
}

void heap_rows_sort(heap_row_list *rows)
{
    if (rows->count > 0)
        qsort(rows->items, rows->count, sizeof *rows->items, compare_rows);
}

typedef TABLE(struct holding) holding_table;

/* The sums are keyed by row in place of owner. */
static void add_holdings(const struct cut *cut, const struct owner_tree *tree, int sign,
                         holding_table *sums)
{
    vec_each (holding, &tree->holdings) {
        owner_id at = holding->key.owner;
        if (cut->is_of_growth)
            at = nearest_leader(cut, tree->owners.items[at].key.path);
        while (at && cut->branches[at].row == NO_ROW)
            at = cut->branches[at].parent;
        struct holding_key key = {cut->branches[at].row, holding->key.class_name};
        if (at)
            heap_amount_add(&table_put(sums, &key, NULL)->amount, holding->amount, sign);
    }
}

static path_id other_holder(const struct cut *cut, owner_id id)
{
    const struct owner *owners = cut->tree->owners.items;
    for (owner_id child = cut->branches[id].first_child; child; child = cut->branches[child].next) {
        if (owners[child].key.parent != id &&
            2 * cut->branches[child].amount.bytes > cut->branches[id].amount.bytes)
            return owners[child].shared_with;
    }
    return owners[id].shared_with;
}

static void add_row(struct cut *cut, owner_id id, struct heap_report *report)
{
    const struct owner *owner = &cut->tree->owners.items[id];
    path_id other = other_holder(cut, id);
    cut->branches[id].row = (uint32_t)report->owners.count;
    vec_push(&report->owners,
             (struct heap_owner){.path = path_text(cut->paths, owner->key.path),
                                 .class_name = strings_text(cut->paths->strings, owner->class_name),
                                 .instances = owner->instances,
                                 .amount = cut->branches[id].amount,
                                 .shared_with = other ? path_text(cut->paths, other) : NULL});
}

static void list_holdings(const holding_table *sums, struct heap_report *report)
{
    vec_each (sum, sums) {
        if (sum->amount.bytes > 0)
            vec_push(&report->owners.items[sum->key.owner].holds,
                     (struct heap_row){strings_text(&report->strings, sum->key.class_name),
                                       sum->amount});
    }
    vec_each (owner, &report->owners) {
        heap_rows_sort(&owner->holds);
        owner->holds.count =
            owner->holds.count < MOST_HOLDINGS ? owner->holds.count : MOST_HOLDINGS;
    }
}

void owners_rank(const struct owner_tree *tree, const struct owner_tree *earlier,
                 const struct paths *paths, size_t most, struct heap_report *report)
{
    struct cut cut = {.tree = tree, .paths = paths, .is_of_growth = earlier};
    cut_start(&cut, earlier);
    chosen_list rows = {0};
    decide(&cut, 0);
    choose(&cut, 0, &rows);
    if (rows.count > 0)
        qsort(rows.items, rows.count, sizeof *rows.items, compare_chosen);
    for (size_t i = 0; i < rows.count && i < most; i++)
        add_row(&cut, rows.items[i].id, report);

    holding_table sums = {0};
    if (earlier)
        add_holdings(&cut, earlier, -1, &sums);
    add_holdings(&cut, tree, 1, &sums);
    list_holdings(&sums, report);
    table_free(&sums);
    vec_free(&rows);
    free(cut.branches);
    free(cut.by_path);
}
