/* The memory of another process, behind an interface so that tests can stand in for it. */
#pragma once

#include "rbsample/base/error.h"
#include "rbsample/base/rights.h"
#include "rbsample/base/vec.h"

#include <stdint.h>
#include <string.h>

/* An address in the target. It is never a pointer here. */
typedef uint64_t remote_addr;

struct memory_range {
    remote_addr address;
    size_t size;
    uint8_t *bytes;
};

/* An implementation embeds this, and finds itself with CONTAINER_OF. */
struct memory {
    /* Reads the ranges in order. Returns how many were read whole before the first that was not. */
    size_t (*read)(struct memory *memory, const struct memory_range *ranges, size_t count);
    bool is_frozen; /* it is a core file's, so nothing in it ever moves */
    _Atomic uint64_t
        reads; /* the calls of `read` so far, by any thread; zero if none counts them */
};

/* One line of a process's memory map. */
struct mapping {
    remote_addr start;
    remote_addr end;
    uint64_t offset;
    uint64_t device;
    uint64_t inode; /* zero when no file is behind it */
    bool writable;
    bool executable;
    char *path; /* raw bytes; "" or a name such as "[vdso]" with no file; no " (deleted)" */
};

typedef VEC(struct mapping) mapping_list;

/* What a process can reach on disk. */
struct process_files {
    struct rights rights;
    /*
     * Its mount namespace. When the last hold on one goes, its mounts come apart, and a path under
     * the root would lead to the file that a mount had covered.
     */
    int mounts;
    char *root_name; /* these two as procfs spells them, which is from our root if it can */
    char *working_folder;
    bool may_change_user;
};

/* A process as its loader sees it: memory, the map of it, and the files that it can name. */
struct address_space {
    struct memory *memory;
    int pid;
    /* Appends the mappings, lowest first. */
    bool (*list)(struct address_space *space, mapping_list *mappings);
    /* The very file behind a mapping, even a deleted one, or -1. Only root gets it. */
    int (*open_mapped)(struct address_space *space, const struct mapping *mapping);
    /* As they are now, or were last seen. They last until the next call, from the same thread. */
    const struct process_files *(*files)(struct address_space *space);
};

/* Is told of each path of source that a process names, while the process can still be asked. */
struct path_listener {
    void (*named)(struct path_listener *listener, struct address_space *process, const char *path);
};

static inline bool memory_read(struct memory *memory, remote_addr address, void *into, size_t size)
{
    struct memory_range range = {address, size, into};
    return memory->read(memory, &range, 1) == 1;
}

static inline bool memory_read_word(struct memory *memory, remote_addr address, uint64_t *word)
{
    return memory_read(memory, address, word, sizeof *word);
}

/* Reads a text up to its zero. False if it cannot be read, or does not fit. */
bool memory_read_text(struct memory *memory, remote_addr address, char *text, size_t size);

/* A word from a copy, at any alignment. */
static inline uint64_t memory_word_at(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* Opens a path that the process gave, as rights_open does. */
int address_space_open(struct address_space *space, const char *path);
/* The same for a path that procfs gave, which under chroot starts with the name of the root. */
int address_space_open_listed(struct address_space *space, const char *path);

/* Frees the paths and the list. */
void mapping_list_free(mapping_list *mappings);
