/*
 * A cache of iseqs, method entries and lines by address. An address keeps its meaning only until
 * GC frees or moves the object.
 *
 * An object that is on a stack cannot be freed until another marking has finished, and an old one
 * until a major marking has. So the cache has the same two generations as the heap, and drops each
 * at those moments. Nothing is checked per object, and no name outlives its object.
 */
#include "code.h"
#include "rbsample/base/alloc.h"

/* A program that never collects must not make the cache grow for ever. */
enum {
    LARGEST_GENERATION = 1 << 17,
    LARGEST_LINE_TABLES = 8 << 20
};

/* How many rows each table has. */
struct row_counts {
    size_t sites, iseqs, entries, envs, names;
};

struct generation {
    TABLE(struct code_site) sites;
    TABLE(struct code_iseq) iseqs;
    TABLE(struct code_entry) entries;
    TABLE(struct code_env) envs; /* always young */
    TABLE(struct code_names)
    names; /* which live as long as the entry or iseq that they were read for */
    byte_list line_tables;
    uint64_t drops;
    struct row_counts trusted; /* at code_cache_begin */
};

/* A frame of the last stack that had one at this height. */
struct recent_site {
    struct code_site site;
    bool is_old;
    uint64_t drops; /* of its generation, plus one */
};

struct code_cache {
    VEC(struct recent_site) recent;
    struct generation old;
    struct generation young;
    struct ruby_gc gc;     /* at the copy that is being resolved */
    struct ruby_gc latest; /* at the last code_cache_end that looked */
    uint64_t major_count;  /* the last that `old` is known to have survived */
    bool read_old;         /* since code_cache_begin */
    bool read_young;
    struct site_key new_boundary; /* the site whose boundary has been read since then, if any */
};

struct code_cache *code_cache_new(void)
{
    return xcalloc(1, sizeof(struct code_cache));
}

static void free_generation(struct generation *generation)
{
    table_free(&generation->sites);
    table_free(&generation->iseqs);
    table_free(&generation->entries);
    table_free(&generation->envs);
    table_free(&generation->names);
    vec_free(&generation->line_tables);
}

void code_cache_free(struct code_cache *cache)
{
    free_generation(&cache->old);
    free_generation(&cache->young);
    vec_free(&cache->recent);
    free(cache);
}

static void clear(struct generation *generation)
{
    table_clear(&generation->sites);
    table_clear(&generation->iseqs);
    table_clear(&generation->entries);
    table_clear(&generation->envs);
    table_clear(&generation->names);
    generation->line_tables.count = 0;
    generation->drops++;
}

static void mark_trusted(struct generation *generation)
{
    generation->trusted = (struct row_counts){generation->sites.count, generation->iseqs.count,
                                              generation->entries.count, generation->envs.count,
                                              generation->names.count};
}

static void drop_untrusted(struct generation *generation)
{
    while (generation->sites.count > generation->trusted.sites)
        table_remove(&generation->sites, &vec_last(&generation->sites)->key);
    while (generation->iseqs.count > generation->trusted.iseqs)
        table_remove(&generation->iseqs, &vec_last(&generation->iseqs)->address);
    while (generation->entries.count > generation->trusted.entries)
        table_remove(&generation->entries, &vec_last(&generation->entries)->address);
    while (generation->envs.count > generation->trusted.envs)
        table_remove(&generation->envs, &vec_last(&generation->envs)->ep);
    while (generation->names.count > generation->trusted.names)
        table_remove(&generation->names, &vec_last(&generation->names)->object);
}

static struct code_site *find_site(struct code_cache *cache, const struct site_key *key)
{
    struct code_site *site = table_find(&cache->old.sites, key);
    return site ? site : table_find(&cache->young.sites, key);
}

static bool is_full(const struct generation *generation)
{
    return generation->sites.count + generation->entries.count + generation->envs.count >
               LARGEST_GENERATION ||
           generation->line_tables.count > LARGEST_LINE_TABLES;
}

static bool young_may_be_freed(const struct ruby_gc *then, const struct ruby_gc *now)
{
    return ruby_gc_sweeps(then) != ruby_gc_sweeps(now) || then->phase == GC_PHASE_COMPACTING ||
           now->phase == GC_PHASE_COMPACTING;
}

static bool old_may_be_freed(const struct code_cache *cache, const struct ruby_gc *now)
{
    if (cache->gc.phase == GC_PHASE_COMPACTING || now->phase == GC_PHASE_COMPACTING)
        return true;
    return now->major_count != cache->major_count &&
           (now->phase != GC_PHASE_MARKING || young_may_be_freed(&cache->gc, now));
}

void code_cache_begin(struct ruby_vm *vm, const struct ruby_gc *gc)
{
    struct code_cache *cache = vm->cache;
    bool drop_all =
        !vm->facts.has[RUBY_FEATURE_GC] || old_may_be_freed(cache, gc) || is_full(&cache->old);
    if (drop_all)
        clear(&cache->old);
    if (drop_all || young_may_be_freed(&cache->gc, gc) || is_full(&cache->young))
        clear(&cache->young);
    if (gc->phase != GC_PHASE_MARKING)
        cache->major_count = gc->major_count;
    cache->gc = *gc;
    cache->read_old = cache->read_young = false;
    cache->new_boundary = (struct site_key){0};
    mark_trusted(&cache->old);
    mark_trusted(&cache->young);
}

static bool has_read_in_time(const struct code_cache *cache, bool read_young)
{
    const struct ruby_gc *now = &cache->latest;
    /* The copy was taken during this same collection, which keeps what is on the stack alive. */
    if (cache->gc.running && now->count == cache->gc.count && (cache->gc.minor || now->running) &&
        now->phase != GC_PHASE_COMPACTING)
        return true;
    /* One collection can free a young object's slot, and the next make its new object old. */
    return !old_may_be_freed(cache, now) && now->count <= ruby_gc_sweeps(&cache->gc) + 1 &&
           !(read_young && young_may_be_freed(&cache->gc, now));
}

bool code_cache_is_overtaken(const struct ruby_vm *vm)
{
    const struct code_cache *cache = vm->cache;
    return cache->latest.count > cache->gc.count && !has_read_in_time(cache, true);
}

bool code_cache_end(struct ruby_vm *vm, const struct ruby_gc *after)
{
    struct code_cache *cache = vm->cache;
    if (after)
        cache->latest = *after;
    if ((!cache->read_old && !cache->read_young) ||
        ((after || ruby_gc_read(vm, &cache->latest)) && has_read_in_time(cache, cache->read_young)))
        return true;
    /* The next copy may be from before that GC too, and must not find what was read after it. */
    drop_untrusted(&cache->old);
    drop_untrusted(&cache->young);
    cache->recent.count = 0;
    struct code_site *site = find_site(cache, &cache->new_boundary);
    if (site)
        site->has_boundary = false;
    return false;
}

void code_cache_note_read(struct ruby_vm *vm, bool is_old)
{
    *(is_old ? &vm->cache->read_old : &vm->cache->read_young) = true;
}

struct code_cache_drops code_cache_drops(const struct ruby_vm *vm)
{
    return (struct code_cache_drops){vm->cache->old.drops, vm->cache->young.drops};
}

static struct generation *generation_for(struct code_cache *cache, bool old)
{
    *(old ? &cache->read_old : &cache->read_young) = true;
    return old ? &cache->old : &cache->young;
}

const struct code_env *code_cache_env(struct ruby_vm *vm, remote_addr ep)
{
    struct code_env *env = table_find(&vm->cache->young.envs, &ep);
    uint64_t words[3];
    if (env || !memory_read(vm->memory, ep - 2 * sizeof *words, words, sizeof words))
        return env;
    struct generation *young = generation_for(vm->cache, false);
    env = table_put(&young->envs, &ep, NULL);
    *env = (struct code_env){ep, words[0], words[1], words[2]};
    return env;
}

static struct code_names *find_names(struct code_cache *cache, ruby_value object)
{
    struct code_names *names = table_find(&cache->old.names, &object);
    return names ? names : table_find(&cache->young.names, &object);
}

static bool read_entry(struct ruby_vm *vm, ruby_value address, struct code_entry *entry)
{
    ruby_value owner;
    if (!code_entry_read(vm, address, entry, &owner))
        return false;
    if (!entry->is_method)
        return true;
    const struct code_names *known = find_names(vm->cache, owner);
    entry->prefix = known && !known->second ? known->first : ruby_owner_prefix(vm, owner);
    /* An anonymous owner may yet be given a name, so look again after the next GC. */
    entry->old &= entry->prefix && *entry->prefix;
    if (entry->prefix && !known)
        table_put(&generation_for(vm->cache, entry->old)->names, &owner, NULL)->first =
            entry->prefix;
    return entry->prefix != NULL;
}

const struct code_entry *code_cache_entry(struct ruby_vm *vm, ruby_value address)
{
    struct code_entry *entry = table_find(&vm->cache->old.entries, &address);
    entry = entry ? entry : table_find(&vm->cache->young.entries, &address);
    struct code_entry fresh;
    if (entry || !read_entry(vm, address, &fresh))
        return entry;
    struct generation *generation = generation_for(vm->cache, fresh.old);
    entry = table_put(&generation->entries, &address, NULL);
    *entry = fresh;
    return entry;
}

static bool read_iseq(struct ruby_vm *vm, remote_addr address, struct code_iseq *iseq)
{
    struct code_names paths;
    if (!code_iseq_read(vm, address, iseq, &paths.object))
        return false;
    struct generation *generation = generation_for(vm->cache, iseq->old);
    const struct code_names *known = find_names(vm->cache, paths.object);
    if (known && known->second)
        paths = *known;
    else if (code_paths_read(vm, &paths))
        *table_put(&generation->names, &paths.object, NULL) = paths;
    else
        return false;
    code_iseq_set_paths(vm->layout, iseq, &paths);
    size_t at = generation->line_tables.count;
    iseq->tables_at = code_tables_read(vm, iseq, &generation->line_tables) ? at + 1 : 0;
    return true;
}

static struct code_iseq *find_iseq(struct ruby_vm *vm, remote_addr address)
{
    struct code_iseq *iseq = table_find(&vm->cache->old.iseqs, &address);
    iseq = iseq ? iseq : table_find(&vm->cache->young.iseqs, &address);
    struct code_iseq fresh;
    if (iseq || !read_iseq(vm, address, &fresh))
        return iseq;
    struct generation *generation = generation_for(vm->cache, fresh.old);
    iseq = table_put(&generation->iseqs, &address, NULL);
    *iseq = fresh;
    return iseq;
}

/* With a copy of the tables, a new pc needs no read, and so no check that GC has let it be. */
static struct code_lines lines_of(struct code_cache *cache, const struct code_iseq *iseq)
{
    if (!iseq->tables_at) {
        generation_for(cache, iseq->old);
        return (struct code_lines){iseq, NULL};
    }
    const struct generation *generation = iseq->old ? &cache->old : &cache->young;
    return (struct code_lines){iseq, generation->line_tables.items + iseq->tables_at - 1};
}

static const struct ruby_method *method_of(struct ruby_vm *vm, struct code_iseq *iseq,
                                           const struct code_entry *entry)
{
    const char *prefix = entry ? entry->prefix : NULL;
    if (!iseq || iseq->shown_as_cfunc)
        return code_method(vm, iseq, entry);
    if (!iseq->method || iseq->prefix != prefix)
        iseq->method = code_method(vm, iseq, entry);
    iseq->prefix = prefix;
    return iseq->method;
}

static bool locate(struct ruby_vm *vm, const struct code_iseq *iseq, struct code_site *site)
{
    uint64_t offset = site->key.pc - iseq->code;
    uint64_t words = offset / sizeof(ruby_value);
    site->is_rescue = iseq->is_rescue;
    site->pc_is_valid = offset % sizeof(ruby_value) == 0 && words <= iseq->code_size;
    if (!site->pc_is_valid || site->method->is_cfunc)
        return true;
    /* Every iseq ends with `leave`, so its last word is how that instruction is encoded. */
    uint64_t last;
    uint64_t running;
    if (!vm->layout->frame_filled_before_push)
        generation_for(vm->cache, iseq->old);
    site->has_returned =
        !vm->layout->frame_filled_before_push && words > 0 &&
        memory_read_word(vm->memory, iseq->code + (iseq->code_size - 1) * sizeof last, &last) &&
        memory_read_word(vm->memory, site->key.pc - sizeof running, &running) && running == last;
    /* Mirrors calc_lineno(): the saved pc points past the running instruction. */
    return code_line(vm, lines_of(vm->cache, iseq), words ? (uint32_t)words - 1 : 0, &site->line);
}

static const struct code_site *add_site(struct ruby_vm *vm, const struct site_key *key,
                                        bool *is_old)
{
    struct code_iseq *iseq = key->iseq ? find_iseq(vm, key->iseq) : NULL;
    const struct code_entry *entry = key->entry ? code_cache_entry(vm, key->entry) : NULL;
    if ((key->iseq && !iseq) || (key->entry && !entry))
        return NULL;
    struct code_site fresh = {
        .key = *key,
        .method = method_of(vm, iseq, entry),
        .cfunc = entry && !iseq ? entry->cfunc : 0,
        .is_other_method = entry && (entry->cfunc || entry->iseq) && entry->iseq != key->iseq,
    };
    if (!fresh.method || (iseq && !locate(vm, iseq, &fresh)))
        return NULL;
    *is_old = (!iseq || iseq->old) && (!entry || entry->old);
    struct code_site *site =
        table_put(&(*is_old ? &vm->cache->old : &vm->cache->young)->sites, key, NULL);
    *site = fresh;
    return site;
}

static const struct recent_site *recent_at(const struct code_cache *cache, size_t height)
{
    const struct recent_site *recent =
        height < cache->recent.count ? &cache->recent.items[height] : NULL;
    return recent && recent->drops == (recent->is_old ? cache->old.drops : cache->young.drops) + 1
               ? recent
               : NULL;
}

bool code_cache_had_entry(const struct ruby_vm *vm, ruby_value entry, size_t height)
{
    const struct recent_site *recent = recent_at(vm->cache, height);
    return entry && recent && recent->site.key.entry == entry;
}

const struct code_site *code_cache_site(struct ruby_vm *vm, const struct site_key *key,
                                        size_t height)
{
    struct code_cache *cache = vm->cache;
    const struct recent_site *recent = recent_at(cache, height);
    if (recent && memcmp(&recent->site.key, key, sizeof *key) == 0)
        return &recent->site;

    const struct code_site *site = table_find(&cache->old.sites, key);
    bool is_old = site != NULL;
    site = site ? site : table_find(&cache->young.sites, key);
    site = site ? site : add_site(vm, key, &is_old);
    while (cache->recent.count <= height)
        vec_push(&cache->recent, (struct recent_site){0});
    if (site)
        cache->recent.items[height] = (struct recent_site){
            *site, is_old, (is_old ? cache->old.drops : cache->young.drops) + 1};
    return site;
}

struct ruby_line_boundary code_cache_boundary(struct ruby_vm *vm, const struct site_key *key)
{
    struct code_site *site = find_site(vm->cache, key);
    if (!site || !key->iseq || !site->pc_is_valid || site->method->is_cfunc)
        return (struct ruby_line_boundary){0};
    const struct code_iseq *iseq = site->has_boundary ? NULL : find_iseq(vm, key->iseq);
    if (iseq) {
        generation_for(vm->cache, iseq->old);
        vm->cache->new_boundary = *key;
        uint32_t words = (uint32_t)((key->pc - iseq->code) / sizeof(ruby_value));
        site->has_boundary =
            code_boundary(vm, lines_of(vm->cache, iseq), words, site->line, &site->boundary);
    }
    return site->boundary;
}
