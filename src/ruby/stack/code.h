/* Instruction sequences and method entries, and the cache that keeps them for as long as GC does.
 */
#pragma once

#include "../object.h"

/* What an environment's ep[-2] holds: a method entry, a cref, or an svar that wraps either. */
struct code_entry {
    ruby_value address;
    ruby_value svar_entry; /* for an svar, what it holds in the entry's place */
    bool is_method;
    bool is_svar;
    bool old;
    const char *prefix;
    uint64_t name_serial;
    remote_addr iseq;  /* of a method written in Ruby */
    remote_addr cfunc; /* of one written in C */
};

struct code_iseq {
    remote_addr address;
    bool old;
    bool is_rescue; /* or ensure */
    bool shown_as_cfunc;
    bool in_method; /* so that its label takes the owner's prefix */
    uint32_t block_depth;
    const char *base_label; /* of the method or top-level code around it */
    const char *path;
    const char *real_path;
    line_number first_line;
    remote_addr code;
    uint32_t code_size; /* in words */
    remote_addr lines;
    uint32_t line_count;
    remote_addr line_index;
    size_t tables_at; /* one more than where the cache has a copy of those two, or zero */
    const struct ruby_method
        *method; /* that it was last seen as, under an owner with this prefix */
    const char *prefix;
};

/* What was read from an object that many entries or iseqs share: an owner's prefix, or two paths.
 */
struct code_names {
    ruby_value object;
    const char *first;
    const char *second;
};

/* An environment that has moved to the heap. */
struct code_env {
    remote_addr ep;
    ruby_value entry;
    uint64_t outer;
    uint64_t flags;
};

/* A C method has only an entry. */
struct site_key {
    remote_addr iseq;
    remote_addr pc;
    ruby_value entry;
};

/* The method and line of a frame, as found from its iseq, pc and method entry. */
struct code_site {
    struct site_key key;
    const struct ruby_method *method;
    remote_addr cfunc;
    line_number line;
    struct ruby_line_boundary boundary; /* once code_cache_boundary has looked */
    bool has_boundary;
    bool pc_is_valid;
    bool has_returned; /* pc is past a `leave`; set only where frames are pushed unfilled */
    bool is_rescue;
    bool is_other_method; /* the entry's code is another iseq */
};

/* How many times each generation has been emptied. */
struct code_cache_drops {
    uint64_t old;
    uint64_t young;
};

/* code.c */
/* These leave the names that are shared to the next two, and give the object that has them. */
bool code_entry_read(struct ruby_vm *vm, ruby_value address, struct code_entry *entry,
                     ruby_value *owner);
bool code_iseq_read(struct ruby_vm *vm, remote_addr address, struct code_iseq *iseq,
                    ruby_value *paths);
bool code_paths_read(struct ruby_vm *vm, struct code_names *paths);
void code_iseq_set_paths(const struct ruby_layout *l, struct code_iseq *iseq,
                         const struct code_names *paths);
/* Either of `iseq` and `entry` may be NULL. */
const struct ruby_method *code_method(struct ruby_vm *vm, const struct code_iseq *iseq,
                                      const struct code_entry *entry);

/* lines.c */
/* Appends a copy of an iseq's tables of lines, in one read. False if they are too large for that.
 */
bool code_tables_read(struct ruby_vm *vm, const struct code_iseq *iseq, byte_list *tables);

struct code_lines {
    const struct code_iseq *iseq;
    const uint8_t *tables; /* that copy, or NULL to read what is needed */
};

/* `position` is in words from the start of the code. */
bool code_line(struct ruby_vm *vm, struct code_lines lines, uint32_t position, line_number *line);
/* For a pc that is `words` into the code, and whose backtrace would show `line`. */
bool code_boundary(struct ruby_vm *vm, struct code_lines lines, uint32_t words, line_number line,
                   struct ruby_line_boundary *boundary);

/* code_cache.c */
struct code_cache *code_cache_new(void);
void code_cache_free(struct code_cache *cache);

/* Lookups come between these two. `gc` is from the moment of the copy that they are for. */
void code_cache_begin(struct ruby_vm *vm, const struct ruby_gc *gc);
/*
 * False if GC may have got to an object before a lookup did. `after` is NULL, or the collector as
 * it has been read since the last lookup.
 */
bool code_cache_end(struct ruby_vm *vm, const struct ruby_gc *after);
/* Whether it is known already, with no read, that a lookup of a young object would be too late. */
bool code_cache_is_overtaken(const struct ruby_vm *vm);
/* For another cache, which reads between those two and lives by the same rules. */
void code_cache_note_read(struct ruby_vm *vm, bool is_old);
struct code_cache_drops code_cache_drops(const struct ruby_vm *vm);

/* These give NULL on failure. A result lasts until the next lookup of its kind. */
const struct code_env *code_cache_env(struct ruby_vm *vm, remote_addr ep);
const struct code_entry *code_cache_entry(struct ruby_vm *vm, ruby_value address);
/* `height` counts frames from the outermost. Most are where they were in the last stack. */
const struct code_site *code_cache_site(struct ruby_vm *vm, const struct site_key *key,
                                        size_t height);
/* Whether the last stack had this method entry at that height, which spares looking at it. */
bool code_cache_had_entry(const struct ruby_vm *vm, ruby_value entry, size_t height);
/* Only an innermost frame needs this, so it is read apart from the rest of its site. */
struct ruby_line_boundary code_cache_boundary(struct ruby_vm *vm, const struct site_key *key);
