/*
 * The daemon's folder: a run of recordings of which the last is growing, and those that were saved.
 * Times are Unix times.
 */
#pragma once

#include "rbsample/base/file.h"
#include "rbsample/profile/window/folder.h"

struct store_census {
    nanoseconds from; /* both zero while it has no file */
    nanoseconds to;
    size_t files;
    uint64_t bytes; /* of disk, for all that counts towards the limit */
};

/* Makes the folder if need be, locks it, and takes over what an earlier daemon left in it. */
struct store *store_open(const char *folder, nanoseconds keep, uint64_t max_disk,
                         struct error *error);
void store_free(struct store *store);

/* For the thread that records. */

/* False once the folder or its newest file has been deleted or moved. */
bool store_is_intact(struct store *store);
/* Between two files: makes and locks the folder again if need be, and sees what is left in it. */
bool store_repair(struct store *store, struct error *error);
/*
 * Gives a descriptor for the next file, or -1. What is written there reaches the disk in the next
 * two calls, and readers see the file once it is published.
 */
int store_create(struct store *store, struct error *error);
bool store_publish(struct store *store, nanoseconds start, struct error *error);
/* Deletes what is past the limits, and writes out the growing file. After a failure, seal that. */
bool store_advance(struct store *store, nanoseconds written_until, struct error *error);
/* Closes the growing file, published or not. */
void store_seal(struct store *store);
/* Whether the growing file has had its share of the disk. */
bool store_is_file_full(struct store *store);
/* Whether a reader is waiting for more than has been written. */
bool store_is_awaited(struct store *store);
/* Readers do not wait from now until the next file is published. */
void store_stall(struct store *store);
/* If the file system is full, gives up the oldest file, short of the last few. */
void store_yield_space(struct store *store);

/* For any thread. */

struct store_census store_census(struct store *store);
/*
 * Loads the filter's absolute times, first waiting a moment for the last of them to be written.
 * Sets `is_outside` if it fails because no file covers any of them.
 */
struct profile *store_load(struct store *store, const struct profile_filter *filter,
                           bool *is_outside, struct error *error);
/* Opens a file in the folder of saved recordings. `kind` is from names.h. */
bool store_open_saved(struct store *store, const char *kind, nanoseconds time,
                      struct output_file *file, struct error *error);
/* Makes room for a slow request's file and counts it, before it is written. */
bool store_admit_slow(struct store *store, const char *path, uint64_t size, struct error *error);
/* Appends a file in memory, as far as its offset. */
bool store_copy_draft(int draft, const struct output_file *file, struct error *error);
