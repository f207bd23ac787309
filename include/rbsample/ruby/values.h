/*
 * Reading Ruby values: numbers, text, classes, instance variables and collections. Nothing here
 * calls into Ruby, so a Hash's default and a class's own `[]` or `to_s` play no part.
 *
 * Values are read while the target runs on, between ruby_values_begin and ruby_values_end. What was
 * read counts only if ruby_values_end agrees, and a ruby_value must not be read in a later round.
 *
 * The names that these functions give are clean text, which the VM keeps.
 */
#pragma once

#include "rbsample/ruby/stack.h"

/* More entries of a Hash than this are not searched, and more of a collection are not listed. */
enum {
    RUBY_ITEM_LIMIT = 8192
};

enum ruby_lookup {
    RUBY_FOUND,
    RUBY_MISSING,    /* there is no such thing, or the value is of a kind that has none */
    RUBY_UNREADABLE, /* there may be one, and another try may find it */
};

/*
 * Starts a round of reads from a stack that has just been copied and named. The copy must stay
 * as it is until the round ends. False if values cannot be read now, or in this VM at all.
 *
 * `is_running` is for a thread that had the GVL. JIT code may then have the innermost variables in
 * registers, so those are unreadable; and if the thread was not stopped, its locals are read again
 * to confirm them. A caller that stopped the thread, and knows that there is no JIT, may say false.
 */
bool ruby_values_begin(struct ruby_vm *vm, const struct ruby_stack_copy *copy, bool is_running);
/* False if GC may have freed or moved an object since the copy. Then discard all that was read. */
bool ruby_values_end(struct ruby_vm *vm);

enum ruby_kind {
    RUBY_NIL,
    RUBY_TRUE,
    RUBY_FALSE,
    RUBY_FIXNUM,
    RUBY_BIGNUM,
    RUBY_FLOAT,
    RUBY_SYMBOL,
    RUBY_STRING,
    RUBY_ARRAY,
    RUBY_HASH,
    RUBY_STRUCT, /* or Data */
    RUBY_MODULE, /* or Class */
    RUBY_OTHER_OBJECT,
};

struct ruby_description {
    enum ruby_kind kind;
    int64_t fixnum;
    double real; /* of a Float */
};

/* False for an object that is free, has moved or is internal to the VM. */
bool ruby_value_describe(struct ruby_vm *vm, ruby_value value, struct ruby_description *described);

/* The first three are in the order of Ruby's own indexes. */
enum ruby_encoding {
    RUBY_BINARY,
    RUBY_UTF_8,
    RUBY_US_ASCII,
    RUBY_OTHER_ENCODING
};

/* Zeroed at first, and used again and again. The caller frees `bytes`. */
struct ruby_text {
    VEC(char) bytes;      /* raw and untrusted; followed by a zero that is not counted */
    uint64_t full_length; /* more than the count of bytes if the text was cut */
    enum ruby_encoding encoding;
};

/*
 * At most `limit` bytes of a String, or of the name of a Symbol, a class or a module, or of an
 * Integer in decimal. Other values, and classes with no permanent name, have no text.
 */
enum ruby_lookup ruby_value_text(struct ruby_vm *vm, ruby_value value, size_t limit,
                                 struct ruby_text *text);

/* The same for a name that the program never changes. An old String's is read only once. */
enum ruby_lookup ruby_value_fixed_text(struct ruby_vm *vm, ruby_value value, size_t limit,
                                       struct ruby_text *text);

/* `value.class`. Immediate values, such as nil and small Integers, have only a class name. */
enum ruby_lookup ruby_value_class(struct ruby_vm *vm, ruby_value value, ruby_value *klass);
/* `value.class.name`: "" if the class has no permanent name, and NULL if it is unreadable. */
const char *ruby_value_class_name(struct ruby_vm *vm, ruby_value value);
/*
 * `value.is_a?`, for a class or module such as "Minitest::Test". A module that is included after
 * the first look is seen after the next GC. An immediate value is only of its own class.
 */
enum ruby_lookup ruby_value_is_a(struct ruby_vm *vm, ruby_value value, const char *ancestor);

/* A local variable, an instance variable or a Struct's member. */
struct ruby_variable {
    const char *name;
    ruby_value value;
    bool is_readable; /* false only for some locals */
};

struct ruby_pair {
    ruby_value key;
    ruby_value value;
};

/* The functions that fill one of these empty it first. The caller frees it. */
typedef VEC(struct ruby_variable) ruby_variable_list;
typedef VEC(struct ruby_pair) ruby_pair_list;
typedef VEC(ruby_value) ruby_value_list;

/*
 * Instance variables of plain objects, classes and modules, by names such as "@request". The list
 * also has those that Ruby hides, whose names lack the "@". Objects of other types, such as a
 * String or a Thread, keep theirs in a table that is not read, so those are unreadable.
 */
enum ruby_lookup ruby_value_ivar(struct ruby_vm *vm, ruby_value object, const char *name,
                                 ruby_value *value);
enum ruby_lookup ruby_value_ivars(struct ruby_vm *vm, ruby_value object, ruby_variable_list *ivars);

/* The members of a Struct or a Data. */
enum ruby_lookup ruby_value_member(struct ruby_vm *vm, ruby_value object, const char *name,
                                   ruby_value *value);
enum ruby_lookup ruby_value_members(struct ruby_vm *vm, ruby_value object,
                                    ruby_variable_list *members);

/* A negative index counts from the end. */
enum ruby_lookup ruby_value_element(struct ruby_vm *vm, ruby_value array, int64_t index,
                                    ruby_value *value);
/* The first `limit` elements. `size` is how many there are in all. */
enum ruby_lookup ruby_value_elements(struct ruby_vm *vm, ruby_value array, size_t limit,
                                     ruby_value_list *elements, uint64_t *size);

/* The value for a key whose kind is RUBY_STRING or RUBY_SYMBOL. */
enum ruby_lookup ruby_value_fetch(struct ruby_vm *vm, ruby_value hash, enum ruby_kind key_kind,
                                  const char *key, ruby_value *value);
/* The first `limit` pairs, in Ruby's order. `size` is how many there are in all. */
enum ruby_lookup ruby_value_pairs(struct ruby_vm *vm, ruby_value hash, size_t limit,
                                  ruby_pair_list *pairs, uint64_t *size);
