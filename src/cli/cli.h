/* The commands, and what they share: messages, arguments and the names of files. */
#pragma once

#include "rbsample/base/file.h"
#include "rbsample/profile/window/folder.h"
#include "rbsample/report/report.h"

#include <argp.h>

enum {
    EXIT_USAGE = 2
};

/* Each gives the exit status. `argv[0]` is "rbsample NAME". */
int cli_record(int argc, char **argv);
int cli_snapshot(int argc, char **argv);
int cli_heap(int argc, char **argv);
int cli_doctor(int argc, char **argv);
int cli_layout(int argc, char **argv);
/* Records one run quietly, with the defaults. Gives its status as `record` would. */
int cli_record_run(char *const *command, const char *recording_path, const char *const *meta);
int cli_report(int argc, char **argv);
int cli_requests(int argc, char **argv);
int cli_annotate(int argc, char **argv);
int cli_diff(int argc, char **argv);
int cli_compare(int argc, char **argv);
int cli_top(int argc, char **argv);
int cli_daemon(int argc, char **argv);
int cli_view(int argc, char **argv);
/* `view` with its defaults, for `record --open`. It serves until SIGINT or SIGTERM. */
int cli_view_recording(const char *recording, uint64_t max_memory, uint64_t max_output);

/* Messages, on standard error (message.c). */

/* Prints the cause and the remedy. Gives EXIT_FAILURE. */
int cli_fail(const struct error *error);
void cli_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
void cli_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Flushes standard output. Gives `status`, or fails if it could not be written. */
int cli_finish_output(int status);
void cli_warn_error(const struct error *error);
/* Whether the descriptor is a terminal that can redraw a line, and whether it wants colour too. */
bool cli_is_terminal(int fd);
bool cli_wants_colour(int fd);

/* Arguments (arguments.c). Wrong usage prints why, and exits with EXIT_USAGE. */

/* `flags` are argp's. The man page and the completions are made from what --help prints. */
void cli_parse(const struct argp *argp, int argc, char **argv, unsigned flags, void *input);
void cli_usage_error(const struct argp_state *state, const char *format, ...)
    __attribute__((format(printf, 2, 3), noreturn));
void cli_demand_recording(const struct argp_state *state) __attribute__((noreturn));

/* `option` is the name to blame, such as "--rate". */
nanoseconds cli_parse_duration(const struct argp_state *state, const char *option,
                               const char *text);
struct moment cli_parse_moment(const struct argp_state *state, const char *option,
                               const char *text);
uint64_t cli_parse_size(const struct argp_state *state, const char *option, const char *text);
nanoseconds cli_parse_nonzero_duration(const struct argp_state *state, const char *option,
                                       const char *text);
uint64_t cli_parse_nonzero_size(const struct argp_state *state, const char *option,
                                const char *text);
uint64_t cli_parse_integer(const struct argp_state *state, const char *option, const char *text,
                           uint64_t lowest, uint64_t highest);
int cli_parse_pid(const struct argp_state *state, const char *text);
const char *cli_parse_folder(const struct argp_state *state, const char *option, const char *text);
/* The index of `text` among `words`, which end in NULL. */
unsigned cli_parse_word(const struct argp_state *state, const char *option, const char *text,
                        const char *const *words);
enum native_mode cli_parse_native(const struct argp_state *state, const char *text);
#define CLI_MEASURES                                                               \
    "wall, cpu, gvl-wait, gvl-blame, gc, allocations, allocated-bytes, retained, " \
    "retained-objects, unexamined or resident"
enum profile_measure cli_parse_measure(const struct argp_state *state, const char *text);
const struct report_format *cli_parse_format(const struct argp_state *state, const char *text);
/* `format` is NULL when only a recording is written. */
void cli_check_source(const struct argp_state *state, bool source,
                      const struct report_format *format);
/* The format that an output's ending picks. */
const struct report_format *cli_parse_ending(const struct argp_state *state, const char *path);

/* Opens the file that -o names, unless that would replace a recording (output.c). */
bool cli_open_output(struct output_file *file, const char *path, struct error *error);

/* A child parser for --max-memory and --max-output (limits.c). Its input says where they go. */
struct cli_limits {
    uint64_t *max_memory;
    uint64_t *max_output;
};

extern const struct argp cli_limits_argp;
#define CLI_LIMITS_CHILD                                  \
    {                                                     \
        &cli_limits_argp, .header = "Limits:", .group = 9 \
    }

/* Recordings (recordings.c). */

/* A child parser for --thread, --pid and the other filters. Its input is a profile_filter. */
extern const struct argp cli_filter_argp;
/* The children of a command that has that one, and then the limits. */
extern const struct argp_child cli_filter_children[];

/* The recording beside a profile: "app.rbsample" for "app.json.gz" or itself. The caller frees. */
char *cli_recording_path(const char *profile_path);
/* Appends the recordings in a folder, by name. Fails if there is none. */
bool cli_list_folder(path_list *paths, const char *folder, struct error *error);
/*
 * Loads recordings as the user named them: by their own name, their profile's or their folder's.
 * Warns of whatever is missing from them.
 */
struct profile *cli_load(char *const *names, size_t count, const struct profile_filter *filter,
                         struct error *error);
/* Warns, with the reason, if the profile has samples and none has a label. */
void cli_explain_missing_labels(const struct profile *profile);
/* Warns of whatever is missing from a profile, or odd in its recordings. */
void cli_warn_of_losses(const struct profile *profile);
/* A method's full name, from that or from an end of it that fits only one. The caller frees it. */
char *cli_find_method(const struct profile *profile, enum profile_measure asked, const char *name,
                      struct error *error);

/* A path as it can be shown, and pasted into a shell (summary.c). The caller frees it. */
char *cli_quote_path(const char *path);
/* The end of `record`, on standard error (summary.c). `output` is NULL with no profile. */
void cli_summary(const struct profile *profile, const char *recording, const char *output);
