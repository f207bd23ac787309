/* The interpreter's own objects: environments, methods, bytecode and their caches. */
#include "scan.h"

enum {
    WORD = sizeof(ruby_value),
    /* Around an environment's ep. */
    EP_OUTER = -1,
    EP_FLAGS = 0,
    EP_OBJECT = 1,
    WORDS_BELOW_EP = 2,
    EP_TAG_MASK = 3,

    ENTRY_DEFINED_CLASS = 8,
    DEFINITION_WORDS = 2,
    CACHE_CLASS = 8,
    CACHE_METHOD = 16,
    CONSTANT_CACHE_VALUE = 8,
    ONCE_DONE = 1,
    WORDS_PER_CALL = 2,
    CATCH_FIRST_ISEQ = 12,
    CATCH_ENTRY_SIZE = 32,
    KEYWORD_DEFAULTS = 24,
    LONGEST_CODE = 1 << 24,
};

static uint64_t ep_word(struct scan *scan, remote_addr ep, int index)
{
    return ep ? scan_word(scan, ep + (uint64_t)((int64_t)index * WORD), 0) : 0;
}

ruby_value escaped_env(struct scan *scan, remote_addr ep)
{
    return has_flag(ep_word(scan, ep, EP_FLAGS), scan->layout->env_flag_escaped)
               ? ep_word(scan, ep, EP_OBJECT)
               : 0;
}

static void scan_env(struct scan *scan, const struct object *env)
{
    remote_addr ep = word_at(env->slot, ENV_EP);
    remote_addr iseq = word_at(env->slot, ENV_ISEQ);
    struct ruby_span values = {word_at(env->slot, ENV_VALUES), uint32_at(env->slot, ENV_SIZE)};
    if (!ep)
        return;
    struct map_key key = {iseq, MAP_OF_ISEQ};
    const struct label_row *row = label_row_find(scan, key);
    if (!row && iseq)
        row = label_row_add(scan, key, iseq_locals(scan->vm, iseq), NULL);
    if (row && values.address + (uint64_t)(row->count + WORDS_BELOW_EP) * WORD != ep)
        row = NULL;
    refer_row(scan, row, values);
    refer(scan, NO_LABEL, iseq);
    if (!has_flag(ep_word(scan, ep, EP_FLAGS), scan->layout->env_flag_local))
        refer(scan, NAMELESS(RUBY_STEP_PART),
              escaped_env(scan, ep_word(scan, ep, EP_OUTER) & ~(uint64_t)EP_TAG_MASK));
}

static void scan_method_entry(struct scan *scan, const struct object *entry)
{
    const struct ruby_layout *l = scan->layout;
    refer(scan, NO_LABEL, word_at(entry->slot, ENTRY_DEFINED_CLASS));
    refer(scan, NO_LABEL, word_at(entry->slot, l->entry_owner));
    refer_fields(scan, word_at(entry->slot, l->entry_definition), l->definition_body,
                 l->definition_body + DEFINITION_WORDS * WORD);
}

static uint64_t count_at(const struct struct_copy *body, layout_value offset)
{
    uint32_t count = uint32_at(body->bytes, offset);
    return count <= LONGEST_CODE ? count : 0;
}

/* Each starts with a constant's cache, which is an object from Ruby 3.0, or holds a `once`. */
static void scan_inline_caches(struct scan *scan, const struct struct_copy *body)
{
    const struct ruby_layout *l = scan->layout;
    uint64_t count = 0;
    for (layout_value at = l->code_first_cache_count; at <= l->code_last_cache_count; at += 4)
        count += count_at(body, at);
    remote_addr cache = word_at(body->bytes, l->code_caches);
    uint64_t words[2];
    for (; count-- > 0 && scan_read(scan, cache, words, sizeof words);
         cache = member(cache, l->code_cache_size))
        refer(scan, NO_LABEL, words[words[0] == ONCE_DONE]);
}

static void scan_catch_table(struct scan *scan, remote_addr table)
{
    uint64_t count = at_most((uint32_t)scan_word(scan, table, 0), LONGEST_CODE);
    ruby_value iseq;
    for (remote_addr at = table + CATCH_FIRST_ISEQ;
         count-- > 0 && scan_read(scan, at, &iseq, sizeof iseq); at += CATCH_ENTRY_SIZE)
        refer(scan, NO_LABEL, iseq);
}

/* It starts with how many keywords there are, and how many of them have no default. */
static void scan_keywords(struct scan *scan, remote_addr keywords)
{
    uint64_t counts = scan_word(scan, keywords, 0);
    uint32_t optional = (uint32_t)counts - (uint32_t)(counts >> 32);
    if (optional && optional <= MOST_VARIABLES)
        refer_span(scan, NO_LABEL,
                   (struct ruby_span){scan_word(scan, keywords, KEYWORD_DEFAULTS), optional});
}

/* Of the words of bytecode, only an operand that is an object can be the address of a slot. */
static void scan_iseq(struct scan *scan, const struct object *iseq)
{
    const struct ruby_layout *l = scan->layout;
    struct struct_copy body;
    remote_addr address = word_at(iseq->slot, l->iseq_body);
    size_t extent = EXTENT_OF(l->locals_count, l->code_last_cache_count, l->code_call_count,
                              l->code_overload, l->code_calls, l->code_caches, l->code_catch_table,
                              l->code_keywords, l->body_code, l->body_code_size);
    refer(scan, NO_LABEL, word_at(iseq->slot, OBJECT_CLASS)); /* its wrapper */
    if (!address || !read_struct(scan->vm, address, extent, &body))
        return;
    for (layout_value at = l->body_path; at < l->locals_count; at += WORD)
        refer(scan, NO_LABEL, word_at(body.bytes, at));
    if (l->code_overload >= 0)
        refer(scan, NO_LABEL, word_at(body.bytes, l->code_overload));
    refer_span(
        scan, NO_LABEL,
        (struct ruby_span){word_at(body.bytes, l->body_code), count_at(&body, l->body_code_size)});
    if (l->imemo_callcache >= 0)
        refer_span(scan, NO_LABEL,
                   (struct ruby_span){word_at(body.bytes, l->code_calls),
                                      count_at(&body, l->code_call_count) * WORDS_PER_CALL});
    scan_inline_caches(scan, &body);
    scan_catch_table(scan, word_at(body.bytes, l->code_catch_table));
    scan_keywords(scan, word_at(body.bytes, l->code_keywords));
}

void scan_imemo(struct scan *scan, const struct object *imemo)
{
    const struct ruby_layout *l = scan->layout;
    uint64_t flags = imemo->flags;
    if (ruby_is_imemo(flags, l->imemo_env)) {
        scan_env(scan, imemo);
    } else if (ruby_is_imemo(flags, l->imemo_ment)) {
        scan_method_entry(scan, imemo);
    } else if (ruby_is_imemo(flags, l->imemo_iseq)) {
        scan_iseq(scan, imemo);
    } else if (ruby_is_imemo(flags, l->imemo_fields)) {
        scan_ivars(scan, imemo);
        refer(scan, NO_LABEL, word_at(imemo->slot, OBJECT_CLASS)); /* whose they are */
    } else if (ruby_is_imemo(flags, l->imemo_constcache)) {
        refer(scan, NO_LABEL, word_at(imemo->slot, CONSTANT_CACHE_VALUE));
    } else if (ruby_is_imemo(flags, l->imemo_callcache)) {
        if (l->imemo_callcache_is_weak <= 0 && word_at(imemo->slot, CACHE_CLASS))
            refer(scan, NO_LABEL, word_at(imemo->slot, CACHE_METHOD));
    } else if (ruby_imemo_type(flags) < l->imemo_ment ||
               ruby_is_imemo(flags, l->imemo_cvar_entry)) {
        /* That, a cref, an svar, a throw, an ifunc or a memo: each is a few values. */
        refer_fields(scan, imemo->address, WORD, SMALLEST_SLOT);
    }
}
