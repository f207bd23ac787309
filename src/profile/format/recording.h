/* One recording on its way into a profile. */
#pragma once

#include "../loading.h"
#include "../naming.h"
#include "blocks.h"
#include "id_map.h"
#include "rbsample/profile/idle.h"

/* Finds a process or a thread again in the next recording. */
struct known_key {
    uint64_t identity; /* of a process; or for a thread, the index of its process */
    uint64_t number;   /* a pid, or a thread's serial */
};

struct known_row {
    struct known_key key;
    uint32_t index;
};

/* What the recordings of one profile share. */
struct merge {
    struct profile *profile;
    struct profile_filter filter; /* with absolute times, and a `to` that is never zero */
    TABLE(struct known_row) processes;
    TABLE(struct known_row) threads;
    struct func_namer namer;
    uint64_t bytes; /* of the profile's texts and samples */
};

/* The recording's own tables. `kept` is the id in the profile, or zero until a span needs it. */
struct stored_func {
    struct profile_func func; /* with the profile's string ids, and the recording's library row */
    func_id kept;
    bool is_judged; /* the next two have been set */
    bool is_application;
    idle_clue clue;
};

struct stored_frame_key {
    uint32_t func; /* a row of `funcs` */
    line_number line;
    uint32_t hidden;
};

struct stored_frame {
    struct stored_frame_key key;
    frame_id kept;
};

struct stored_stack {
    struct profile_stack key; /* a row of `stacks`, and one of `frames` */
    uint32_t depth;
    bool known; /* since one that is all hidden frames is kept as zero */
    bool has_evidence;
    struct idle_evidence evidence;
    stack_id kept;
};

struct stored_string {
    string_id kept;
    bool checked; /* against the filter's label */
    bool matches;
};

struct stored_thread {
    uint32_t index;
    struct profile_span last;
    VEC(struct profile_span) held; /* of one request, whose label may yet change */
};

/* Where a sampled object was kept, for the records that come back to it. */
struct stored_object {
    uint64_t serial; /* zero if it has no fates */
    uint32_t thread;
    uint32_t index;
    uint32_t factor; /* of its correction */
};

/* The objects of one process and one size that await a correction, as indexes of `objects`. */
struct stretch {
    uint64_t key;
    VEC(size_t) objects;
};

struct recording {
    struct merge *merge;
    struct profile_header header;
    struct profile_stats stats;
    nanoseconds end; /* of the latest span */
    bool finished;

    /* Each distinct row once. Row 0 of `libraries` and of `stacks` stands for none. */
    TABLE(struct profile_library) libraries;
    TABLE(struct stored_func) funcs;
    TABLE(struct stored_frame) frames;
    TABLE(struct stored_stack) stacks;
    struct id_map library_ids, func_ids, frame_ids, stack_ids;

    /* Indexed by the recording's ids, so each starts with a row for zero. */
    VEC(struct stored_string) strings;
    VEC(uint32_t) processes;
    VEC(struct stored_thread) threads;

    VEC(struct stored_object) objects; /* by serial */
    TABLE(struct stretch) stretches;
    stack_path pending;
};

/* `merge` and `header` are set first. */
void recording_begin(struct recording *recording);
void recording_free(struct recording *recording);
/* Adds one record to the profile. False for a bad one, after which no more may be added. */
bool recording_add(struct recording *recording, uint64_t tag, struct wire_reader fields);
/* About how many bytes the profile so far takes, with this recording's own tables. */
uint64_t recording_memory(const struct recording *recording);

/* code.c. Each of these sets `fields->bad` for an id that is not defined. */
void recording_add_library(struct recording *recording, struct wire_reader *fields);
void recording_add_func(struct recording *recording, struct wire_reader *fields);
void recording_add_frame(struct recording *recording, struct wire_reader *fields);
void recording_add_stack(struct recording *recording, struct wire_reader *fields);
/* Takes a string's id, and gives the profile's id for it. */
string_id recording_get_string(const struct recording *recording, struct wire_reader *fields);
uint32_t recording_stack_row(const struct recording *recording, uint64_t id,
                             struct wire_reader *fields);

/* requests.c. A span is kept once its label is settled, or when its thread's spans are released. */
void recording_hold_span(struct recording *recording, struct stored_thread *stored,
                         struct profile_span span);
void recording_release_spans(struct recording *recording, struct stored_thread *stored);

/* Adds as much of a span as the filter keeps. It has the recording's string ids and stack row. */
void recording_keep_span(struct recording *recording, struct profile_thread *thread,
                         struct profile_span span);
/* The stack that stands in for an empty one. */
stack_id recording_no_stack(struct recording *recording);
/* Adds an allocation. Gives false if the filter drops it. */
bool recording_keep_allocation(struct recording *recording, struct profile_thread *thread,
                               struct profile_allocation allocation);

/* objects.c. `thread` and `process` are indexes into the profile. */
bool recording_add_object(struct recording *recording, uint32_t thread,
                          struct profile_allocation allocation, uint64_t serial);
void recording_set_fate(struct recording *recording, const struct profile_fate *fate,
                        string_id owner);
void recording_correct(struct recording *recording, uint32_t process,
                       struct profile_correction correction);
void recording_free_objects(struct recording *recording);

/* intervals.c */
void recording_keep_interval(struct recording *recording, struct profile_thread *thread,
                             struct profile_interval interval);
void profile_settle_intervals(struct profile *profile);
