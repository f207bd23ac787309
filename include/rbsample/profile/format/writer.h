/*
 * Appending to a recording. Every text is clean already (base/text.h); "" stands for none. Equal
 * things get equal ids, until they are forgotten. A failure to write is reported by the next flush.
 */
#pragma once

#include "rbsample/base/error.h"
#include "rbsample/profile/model.h"

struct profile_writer;

struct profile_func_description {
    enum func_kind kind;
    const char *name;
    const char *path; /* of Ruby source */
    line_number line; /* where it is defined */
    library_id library;
    uint64_t address; /* of a native function, within its library */
    uint64_t size;
};

/* Writes the header at once. The caller keeps `fd`; `name` is for errors. */
struct profile_writer *profile_writer_new(int fd, const char *name,
                                          const struct profile_header *header, struct error *error);
/* Writes what is waiting as a block. */
bool profile_writer_flush(struct profile_writer *writer, struct error *error);
/* Marks the recording as complete, and flushes. */
bool profile_writer_finish(struct profile_writer *writer, struct error *error);
void profile_writer_free(struct profile_writer *writer);

/* A program that keeps making code or labels has no end of names, so memory must be given back. */
bool profile_writer_is_full(const struct profile_writer *writer);
/* The ids that it has given stay valid. */
void profile_writer_forget(struct profile_writer *writer);

string_id profile_writer_string(struct profile_writer *writer, const char *text);
library_id profile_writer_library(struct profile_writer *writer, const char *path,
                                  const char *build_id, const char *arch);
func_id profile_writer_func(struct profile_writer *writer,
                            const struct profile_func_description *func);
/* A `line` of zero is unknown. `plumbing` hides a native frame from every view but `all`. */
frame_id profile_writer_frame(struct profile_writer *writer, func_id func, line_number line,
                              bool plumbing);
stack_id profile_writer_stack(struct profile_writer *writer, stack_id caller, frame_id frame);

void profile_writer_meta(struct profile_writer *writer, const char *key, const char *value);

/*
 * Times are Unix times. `identity` tells a process from any other with its pid, the same one after
 * an exec included, and is the same in every recording that one recorder writes.
 */
process_id profile_writer_process(struct profile_writer *writer, int pid, uint64_t identity,
                                  const char *ruby_version, nanoseconds start);
void profile_writer_process_title(struct profile_writer *writer, process_id process,
                                  const char *title);
/* `signal` is the one that it died of, or zero. */
void profile_writer_process_end(struct profile_writer *writer, process_id process, nanoseconds end,
                                int signal);
/* Absolute values. */
void profile_writer_counter(struct profile_writer *writer, process_id process,
                            enum profile_counter counter, nanoseconds time, uint64_t value);

/* `serial` counts the process's threads from 1. `tid` is 0 for a thread that has none of its own.
 */
thread_id profile_writer_thread(struct profile_writer *writer, process_id process, uint32_t serial,
                                int tid, bool main, nanoseconds start);
/* A thread of its own for the waits of one suspended fiber after another. `of` is a serial too. */
thread_id profile_writer_fiber(struct profile_writer *writer, process_id process, uint32_t serial,
                               uint32_t of, nanoseconds start);
/* "" for a thread with no name. */
void profile_writer_thread_name(struct profile_writer *writer, thread_id thread, nanoseconds time,
                                const char *name);
/* It takes no more spans after this. */
void profile_writer_thread_end(struct profile_writer *writer, thread_id thread, nanoseconds end);
void profile_writer_span(struct profile_writer *writer, thread_id thread,
                         const struct profile_span *span);

/* `serial` is that of the fates that will follow, or zero. */
void profile_writer_allocation(struct profile_writer *writer, thread_id thread,
                               const struct profile_allocation *allocation, uint64_t serial);
/* `owner` is the class of the object that has turned out to own the memory, or "". */
void profile_writer_fate(struct profile_writer *writer, const struct profile_fate *fate,
                         const char *owner);
void profile_writer_interval(struct profile_writer *writer, thread_id thread,
                             const struct profile_interval *interval);
void profile_writer_correction(struct profile_writer *writer, process_id process,
                               const struct profile_correction *correction);

/* Running totals: the last that was written stands. */
void profile_writer_stats(struct profile_writer *writer, const struct profile_stats *stats);
