/* What the files that read values share: the round of reads, and what is cached between rounds. */
#pragma once

#include "../shapes.h"
#include "../stack/code.h"
#include "rbsample/ruby/frame_values.h"

/* No object has more variables, and no scope more locals, than this. */
enum {
    MOST_VARIABLES = 4096
};

/* The start of an object that is alive. Every field of an object that is read here lies in it. */
struct slot {
    ruby_value address;
    uint64_t flags;
    uint8_t bytes[SMALLEST_SLOT];
};

/* What says which variable is where in a row of values. */
enum map_owner {
    MAP_OF_SHAPE,
    MAP_OF_CLASS, /* its instances' variables, before there were shapes */
    MAP_OF_STRUCT_CLASS,
    MAP_OF_ISEQ,
};

struct map_key {
    uint64_t owner; /* an object, or a shape's id */
    uint64_t kind;  /* an enum map_owner */
};

struct variable_map {
    struct map_key key;
    name_list names;        /* one for each value; "" for one that has no name */
    bool is_too_complex;    /* a shape whose objects keep their variables in a hash table */
    remote_addr parent;     /* the iseq around an iseq */
    size_t block_parameter; /* one more than the index of an iseq's `&block`, or zero */
};

struct class_row {
    ruby_value address;
    ruby_value real;  /* the first class from here upward that is no singleton class */
    const char *name; /* of this very class or module; "" if it has none */
    bool is_old;
};

struct ancestor_key {
    ruby_value klass;
    const char *name;
};

struct ancestor_row {
    struct ancestor_key key;
    bool is_ancestor;
};

struct key_name {
    const char *text;
    uint64_t kind; /* an enum ruby_kind */
};

struct key_question {
    ruby_value object;
    struct key_name name;
};

/* Whether an object that is a key in some Hash has that name. Such a key never changes. */
struct key_verdict {
    struct key_question question;
    bool matches;
};

struct fixed_text {
    ruby_value object;
    const char *text;
};

/* What is known about objects of one age. It is dropped whenever the code cache drops its own. */
struct value_generation {
    TABLE(struct variable_map) maps;
    TABLE(struct class_row) classes;
    TABLE(struct ancestor_row) ancestors;
    TABLE(struct key_verdict) keys;
    TABLE(struct fixed_text) texts;
    size_t trusted[5];     /* how many rows each of those had when the round began */
    bool has_replaced_map; /* in this round */
    uint64_t drops;        /* the code cache's count, when this was last emptied */
};

/* How a key looked in the Hash where it was last found. It only says where to look first. */
struct key_hint {
    struct key_name name;
    uint64_t hash;
    ruby_value object;
};

struct value_reader {
    const struct ruby_stack_copy *copy; /* of the round that is under way */
    bool is_running;
    struct slot last_slot; /* that this round has read, or one whose address is zero */
    struct ruby_gc last_gc;
    uint64_t last_gc_read; /* the memory's count of reads just after that one, or zero */

    struct value_generation young;
    struct value_generation old;
    struct value_generation shapes; /* which are never freed */
    TABLE(struct key_hint) key_hints;

    /* Room that is used again and again. */
    ruby_value_list words;
    ruby_value_list rereads;
    ruby_variable_list variables;
    VEC(struct st_entry) entries;
    ruby_value
        fetched_from; /* the Hash whose entries those are, if a fetch in this round left them */
    uint64_t fetched_size;
    struct key_name fetched_key; /* the last that was found in it; its text may be NULL */
    ruby_value fetched_value;
    table_entry_list id_entries;
    struct ruby_text text;
};

static inline uint64_t at_most(uint64_t count, uint64_t limit)
{
    return count < limit ? count : limit;
}

/* reader.c */
struct value_reader *value_reader_new(void);
void value_reader_free(struct value_reader *reader);

/* False unless the bytes are those of an object that is neither free nor moved. */
bool slot_decode(struct slot *slot);
/* RUBY_MISSING for an immediate value. */
enum ruby_lookup slot_read(struct ruby_vm *vm, ruby_value value, struct slot *slot);
/* The same, and RUBY_MISSING for an object of another type. */
enum ruby_lookup slot_read_as(struct ruby_vm *vm, ruby_value value, enum ruby_type type,
                              struct slot *slot);
/*
 * Reads memory that an object owns. The object's slot is read again in the same call, and this
 * fails if it has changed, since the program may have moved the contents and freed the old ones.
 */
bool slot_read_contents(struct ruby_vm *vm, const struct slot *slot, struct memory_range contents);
/* The same for a row of values, which replace those in `words`. */
bool slot_read_words(struct ruby_vm *vm, const struct slot *slot, struct ruby_span span,
                     ruby_value_list *words);

struct value_generation *generation_of(struct ruby_vm *vm, bool is_old);
/* These results last until the next map is kept. */
struct variable_map *variable_map_find(struct ruby_vm *vm, struct map_key key);
/* Takes over the map's names. */
struct variable_map *variable_map_keep(struct value_generation *generation,
                                       const struct variable_map *map);
/* Gives the value of the first variable with this name. */
enum ruby_lookup variables_find(struct ruby_vm *vm, const ruby_variable_list *variables,
                                const char *name, ruby_value *value);

/* ancestry.c: NULL if the value is not a class or a module. It lasts until the next lookup. */
const struct class_row *class_row_of(struct ruby_vm *vm, ruby_value module);

/* scalars.c: the name of a Symbol, which the VM keeps. Use it only for names from the code. */
const char *symbol_name_keep(struct ruby_vm *vm, ruby_value symbol);
/* The text of a String or a dynamic Symbol whose slot has been read. */
bool slot_text(struct ruby_vm *vm, const struct slot *slot, size_t limit, struct ruby_text *text);

/* hashes.c: puts the first `limit` entries of an st_table in the reader's `entries`. */
bool st_entries_read(struct ruby_vm *vm, remote_addr table, size_t limit, uint64_t *size);

/* ivars.c: the names of an object's instance variables, or NULL. */
const struct variable_map *shape_map(struct ruby_vm *vm, uint64_t flags);
/* The same before shapes, given the real class. It reads them afresh. */
const struct variable_map *class_map_read(struct ruby_vm *vm, struct map_key key);
bool complex_ivars_are_in_id_table(struct ruby_vm *vm, remote_addr table);

/* sequences.c: the names of the members of a Struct of this class, or NULL. */
const struct variable_map *member_map(struct ruby_vm *vm, ruby_value direct_class);

/* scopes.c: the locals that an iseq declares, or NULL. */
const struct variable_map *iseq_locals(struct ruby_vm *vm, remote_addr iseq);

/* check.c */
/* Whether the layout has every field that reading values needs. */
bool ruby_values_are_described(const struct ruby_layout *layout);
/* Tries those fields on the live VM, given its main thread's stack. */
bool ruby_values_check(struct ruby_vm *vm, const struct ruby_stack_copy *copy,
                       const struct ruby_stack *stack);
