/* How libunwind finds the unwind entry for an address: through libunwind-ptrace. */
#pragma once

#include "rbsample/base/table.h"
#include "rbsample/elf/space.h"

#include <libunwind-ptrace.h>

/* libunwind-ptrace's state remembers one library's table, so each library has its own. */
struct native_table_row {
    const struct elf_library *library;
    struct UPT_info *state;
};

/* A zeroed one is empty. */
struct native_tables {
    TABLE(struct native_table_row) by_library;
};

struct native_table_query {
    const struct elf_library *library; /* the one that holds `address` */
    struct elf_image *image;
    remote_addr address;
    bool needs_rules; /* and not only the function's bounds */
};

/* Reads the table through the accessors of `space`, which get an argument that is not ours. */
bool native_tables_find(struct native_tables *tables, unw_addr_space_t space,
                        const struct native_table_query *query, unw_proc_info_t *entry);
void native_tables_free(struct native_tables *tables);
