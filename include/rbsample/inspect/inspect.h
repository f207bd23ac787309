/* What can be learnt of a Ruby, and of our access to it, without recording it. */
#pragma once

#include "rbsample/record/options.h"
#include "rbsample/ruby/vm.h"
#include "rbsample/target/live/access.h"

struct inspection {
    struct proc_access access;
    bool exists;
    bool readable;
    bool attached; /* the rest is set only then */
    struct ruby_layout layout;
    struct error layout_warning; /* its cause is empty if there is none */
    bool has[RUBY_FEATURE_COUNT];
    bool has_symbols; /* for the interpreter's private functions */
    enum c_library libc;
    bool lacks_musl_names;           /* for its private functions */
    struct error debuginfod_warning; /* its cause is empty if there is none */
    bool has_jit_code;
    bool has_heap;
    struct error no_heap; /* why not */
    char version[32];
    char library[512]; /* clean text */
};

/* Fills in as much as it can. Fails with the reason why the process cannot be recorded. */
bool inspect_process(pid_t pid, const struct record_options *options, struct inspection *inspection,
                     struct error *error);
/* From the file's DWARF, or else the likeliest built-in layout for its version. */
bool inspect_file_layout(const char *path, struct ruby_layout *layout, struct error *warning,
                         struct error *error);
