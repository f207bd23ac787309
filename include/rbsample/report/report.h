/* Writing a profile in one of the output formats. */
#pragma once

#include "rbsample/profile/views/ranking.h"

/* Some formats spell out each stack, so a small recording could fill any disk. */
#define REPORT_MAX_OUTPUT ((uint64_t)1 << 30)

struct sources;

/* What pprof attaches to a sample besides its stack. */
enum report_tag {
    TAG_OF_THREAD,
    TAG_OF_PID,
    TAG_OF_PROCESS,
    TAG_OF_STATE,
    TAG_OF_LABEL,
    TAG_OF_CLASS,
    REPORT_TAG_COUNT
};

extern const char *const report_tag_names[REPORT_TAG_COUNT];

/* Zeroed options give each format's defaults. */
struct report_options {
    bool has_measure;
    enum profile_measure measure;
    bool has_key;
    enum profile_key key;
    const char *method; /* show this method's callers, callees and lines */
    size_t limit;       /* of rows */
    bool source;        /* embed source text where the format can hold it */
    const char *source_root;
    struct sources *sources;             /* where that text comes from; NULL for none */
    const struct profile_filter *filter; /* that the profile was loaded with, to tell of; or NULL */
    bool colour;
    unsigned omitted_tags; /* a bit for each report_tag; samples that differ only in these merge */
    uint64_t max_output;   /* in bytes before compression; zero for REPORT_MAX_OUTPUT */
};

struct report_sink;

struct report_format {
    const char *name;
    const char *endings[3]; /* NULL after the last; any of them may be followed by ".gz" */
    bool table;             /* takes a key and a method, and its default measure is CPU time */
    bool has_only_stacks;   /* so a wait for the GVL is shown as a frame */
    bool compressed;        /* gzipped whatever its ending */
    /* `options` has its measure set. `name` is the output's, for a format with several endings. */
    void (*write)(struct report_sink *sink, const struct profile *profile,
                  const struct report_options *options, const char *name);
};

/* Ends with a format whose name is NULL. */
extern const struct report_format report_formats[];

/* These give NULL if there is none. */
const struct report_format *report_format_named(const char *name);
const struct report_format *report_format_of_path(const char *path);
/* How much of `path` comes before a format's ending: 3 for "app.json.gz". All, if it has none. */
size_t report_path_stem(const char *path);

/* The caller keeps `fd`. `name` is for errors, and the output is gzipped if it ends in ".gz". */
bool report_write(const struct profile *profile, const struct report_format *format,
                  const struct report_options *options, int fd, const char *name,
                  struct error *error);
/* A few lines on where the time went and how well the recording went, for the end of `record`. */
bool report_write_summary(const struct profile *profile, int fd, bool colour, struct error *error);
/*
 * Source code beside each line's cost. It shows `options->method`, or the files whose paths end in
 * `file`, or with neither, the hottest lines of the hottest files. Fails if it could show no
 * source.
 */
bool report_write_annotated(const struct profile *profile, const char *file,
                            const struct report_options *options, int fd, struct error *error);
/* Whether `file` would pick any file there. */
bool report_has_file(const struct profile *profile, const char *file);
