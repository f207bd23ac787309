/* Finding the Ruby VM in a process, and proving that a layout fits it. */
#pragma once

#include "rbsample/arch/arch.h"
#include "rbsample/elf/space.h"
#include "rbsample/ruby/layout.h"

/* Reads only through its memory reader. One thread at a time may use it. */
struct ruby_vm;

/* A Ruby object: an address, or an immediate value. */
typedef uint64_t ruby_value;

/* A cache of each libruby's layout and symbols, for the next process that maps the same file. */
struct ruby_build_cache;

/* The words from which everything else is reached. */
struct ruby_roots {
    remote_addr vm;
    remote_addr symbols; /* where the Array of all symbols' names is kept */
    remote_addr shapes;  /* the array of all shapes; zero before Ruby 3.3, or if it was not found */
};

/* A feature whose check fails is switched off. */
enum ruby_feature {
    RUBY_FEATURE_GC,
    RUBY_FEATURE_FIBERS,
    RUBY_FEATURE_VALUES,
    RUBY_FEATURE_COUNT
};

struct ruby_vm_info {
    char version[32];
    const struct arch *arch;
    enum c_library libc;
    struct elf_library *library; /* libruby, or the program that it is linked into */
    struct ruby_layout layout;
    struct error warning; /* about that layout; its cause is empty if there is none */
    struct ruby_roots roots;
    remote_addr encodings;       /* where the Array of all Encodings is kept, or zero */
    remote_addr fiber_pool;      /* of fibers' stacks, or zero */
    remote_addr zjit_entry;      /* a variable that ZJIT sets, if it leaves frames stale; or zero */
    uint32_t pthread_tid_offset; /* of the kernel's thread id, in what a pthread_t points to */
    uint64_t fork_generation;    /* grows in a child of `fork`, but not in one about to exec */
    bool has[RUBY_FEATURE_COUNT];
};

enum ruby_attach {
    RUBY_ATTACHED,
    RUBY_ABSENT,          /* no Ruby is loaded */
    RUBY_NOT_READY,       /* it is starting, or has shut down */
    RUBY_LAYOUT_MISMATCH, /* no layout fits, unless it was caught in the middle of a change */
    RUBY_UNSUPPORTED,     /* and will stay so */
};

/* `chosen`, if not NULL, is the only layout that is tried. */
struct ruby_build_cache *ruby_build_cache_new(const struct ruby_layout *chosen);
void ruby_build_cache_free(struct ruby_build_cache *builds);

/* Sets `vm` when attached, and `error` otherwise. `memory` must outlive the VM. */
enum ruby_attach ruby_vm_attach(struct ruby_build_cache *builds, struct elf_space *space,
                                struct memory *memory, struct ruby_vm **vm, struct error *error);
/* Takes the layout and the roots on trust. */
struct ruby_vm *ruby_vm_new(struct memory *memory, const struct ruby_vm_info *facts);
/* Another reader of the same VM, which has read no names yet. */
struct ruby_vm *ruby_vm_renew(const struct ruby_vm *vm);
void ruby_vm_free(struct ruby_vm *vm);
/* How many names it has read. It keeps them all until it is freed. */
size_t ruby_vm_name_count(const struct ruby_vm *vm);

/* These do not change, and may be read from any thread. */
const struct ruby_vm_info *ruby_vm_info(const struct ruby_vm *vm);

/* What the user loses when a feature is off, the fields that it lacks if any, and the remedy. */
void ruby_feature_explain(const struct ruby_layout *layout, enum ruby_feature feature,
                          struct error *loss);
