/* Finding the recordings that the user means, and the options that filter them. */
#include "cli.h"
#include "rbsample/base/text.h"
#include "rbsample/report/requests.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#define ENDING ".rbsample"

enum {
    OPTION_THREAD = 0x1000,
    OPTION_PID,
    OPTION_LABEL,
    OPTION_FROM,
    OPTION_TO,
    OPTION_NATIVE,
    OPTION_NO_GC,
    OPTION_NO_IDLE,
    OPTION_APP,
};

/* Times of day may lie either side of midnight, so those are judged against the recording. */
static bool is_backwards(struct moment from, struct moment to)
{
    return from.kind == to.kind && (to.kind == MOMENT_OFFSET || to.kind == MOMENT_UNIX) &&
           to.value <= from.value;
}

static error_t parse_filter(int key, char *value, struct argp_state *state)
{
    struct profile_filter *filter = state->input;
    switch (key) {
    case OPTION_THREAD:
        filter->thread = value;
        return 0;
    case OPTION_PID:
        filter->pid = cli_parse_pid(state, value);
        return 0;
    case OPTION_LABEL:
        filter->label = value;
        return 0;
    case OPTION_FROM:
        filter->from_moment = cli_parse_moment(state, "--from", value);
        return 0;
    case OPTION_TO:
        filter->to_moment = cli_parse_moment(state, "--to", value);
        if (filter->to_moment.kind == MOMENT_OFFSET && filter->to_moment.value == 0)
            cli_usage_error(state, "--to must be later than the start of the recording");
        return 0;
    case OPTION_NATIVE:
        filter->has_native = true;
        filter->native = cli_parse_native(state, value);
        return 0;
    case OPTION_NO_GC:
        filter->no_gc = true;
        return 0;
    case OPTION_NO_IDLE:
        filter->no_idle = true;
        return 0;
    case OPTION_APP:
        filter->app = true;
        return 0;
    case ARGP_KEY_END:
        if (is_backwards(filter->from_moment, filter->to_moment))
            cli_usage_error(state, "--to must be later than --from");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option filter_options[] = {
    {"thread", OPTION_THREAD, "GLOB", .doc = "Only the threads with this name"},
    {"pid", OPTION_PID, "PID", .doc = "Only this process"},
    {"label", OPTION_LABEL, "GLOB", .doc = "Only the samples with this label"},
    {"from", OPTION_FROM, "TIME",
     .doc = "Only from 15:18:00, an ISO 8601 time, or this long after the recording began"},
    {"to", OPTION_TO, "TIME", .doc = "Only until such a time"},
    {"native", OPTION_NATIVE, "auto|all|none",
     .doc = "Which native frames to show (default: as recorded)"},
    {"no-gc", OPTION_NO_GC, .doc = "Leave out the samples taken during GC"},
    {"no-idle", OPTION_NO_IDLE, .doc = "Leave out threads while they wait for work"},
    {"app", OPTION_APP,
     .doc =
         "Show only the application's frames, each with the time of the gems and C that it calls"},
    {0},
};

const struct argp cli_filter_argp = {.options = filter_options, .parser = parse_filter};
const struct argp_child cli_filter_children[] = {
    {&cli_filter_argp, .header = "Filters:"}, CLI_LIMITS_CHILD, {0}};

char *cli_recording_path(const char *profile_path)
{
    if (text_ends_with(profile_path, ENDING))
        return xstrdup(profile_path);
    size_t stem = report_path_stem(profile_path);
    const char *name = text_base_name(profile_path);
    const char *dot = strrchr(name, '.');
    if (!profile_path[stem] && dot && dot > name)
        stem = (size_t)(dot - profile_path);
    return xasprintf("%.*s" ENDING, (int)stem, profile_path);
}

static int is_recording(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && text_ends_with(entry->d_name, ENDING);
}

bool cli_list_folder(path_list *paths, const char *folder, struct error *error)
{
    SCOPED_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_recording, alphasort);
    if (count < 0)
        return error_set(error, "cannot read %s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        vec_push(paths, xasprintf("%s/%s", folder, entries[i]->d_name));
        free(entries[i]);
    }
    return count > 0 || error_set(error, "there is no " ENDING " file in %s", folder);
}

static bool add_name(path_list *paths, const char *name, struct error *error)
{
    struct stat status;
    bool exists = stat(name, &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        return cli_list_folder(paths, name, error);
    SCOPED_FREE char *beside = cli_recording_path(name);
    bool itself = exists && profile_is_recording(name);
    if (!itself && stat(beside, &status) == 0) {
        vec_push(paths, xstrdup(beside));
        return true;
    }
    if (!itself && exists && report_format_of_path(name)) {
        error_set(error, "%s is a finished profile, and its recording %s is missing", name, beside);
        return error_remedy(error, "Reports are made from the recording: copy that file too.");
    }
    vec_push(paths, xstrdup(name));
    return true;
}

/* `report app.*` names a recording both by itself and by its profile. */
static void drop_repeats(path_list *paths)
{
    struct file_identity {
        dev_t device;
        ino_t inode;
    };
    TABLE(struct file_identity) seen = {0};
    size_t kept = 0;
    vec_each (path, paths) {
        struct stat status;
        bool is_new = true;
        if (stat(*path, &status) == 0) {
            struct file_identity identity = {status.st_dev, status.st_ino};
            table_put(&seen, &identity, &is_new);
        }
        if (is_new)
            paths->items[kept++] = *path;
        else
            free(*path);
    }
    paths->count = kept;
    table_free(&seen);
}

static bool has_label(const struct profile *profile)
{
    SCOPED(run_walk_abandon) struct run_walk walk = {.profile = profile};
    return run_walk_next(&walk);
}

void cli_explain_missing_labels(const struct profile *profile)
{
    if (profile->threads.count == 0 || has_label(profile))
        return;
    struct error why = report_why_unlabelled(profile);
    cli_warn_error(&why);
}

/* What --label left out is not in the profile, so it is read again to say what there is. */
static void explain_label(const path_list *paths, struct profile_filter filter)
{
    filter.label = NULL;
    struct error ignored;
    SCOPED(profile_free_scoped)
    struct profile *profile = profile_window_load(paths, &filter, &ignored);
    if (!profile)
        return;
    cli_explain_missing_labels(profile);
    SCOPED(profile_requests_free) struct profile_requests requests = profile_requests_of(profile);
    if (requests.labels.count)
        cli_note("--label must match a whole label, such as %s; * stands for any text",
                 profile_text(profile, requests.labels.items[0].label));
}

static void explain_emptiness(const struct profile *profile, const struct profile_filter *filter)
{
    nanoseconds began = profile->header.start;
    bool has_times = filter->from_moment.kind || filter->to_moment.kind;
    if (has_times && profile->end == profile->start)
        cli_warn("%s: %.1f s were recorded, from %s",
                 profile->start == began                             ? "--to is before the start"
                 : profile->start >= began + profile->stats.duration ? "--from is past the end"
                                                                     : "--to is before --from",
                 (double)profile->stats.duration / (double)SECOND, moment_text(began).text);
    else if (filter->thread || filter->label || filter->pid || has_times)
        cli_warn("no sample passes the filter; `--by thread`, `--by process` and `--by label` "
                 "list what there is");
    else if (filter->no_idle)
        cli_warn("no sample passes --no-idle: every thread was waiting for work");
}

void cli_warn_of_losses(const struct profile *profile)
{
    vec_each (loss, &profile->losses)
        cli_warn_error(loss);
    vec_each (warning, &profile->warnings)
        cli_warn_error(warning);
}

struct profile *cli_load(char *const *names, size_t count, const struct profile_filter *filter,
                         struct error *error)
{
    SCOPED(path_list_free) path_list paths = {0};
    for (size_t i = 0; i < count; i++) {
        if (!add_name(&paths, names[i], error))
            return NULL;
    }
    drop_repeats(&paths);
    struct profile *profile = profile_window_load(&paths, filter, error);
    if (!profile)
        return NULL;
    cli_warn_of_losses(profile);
    if (profile->overlaps)
        cli_warn("these recordings overlap, and the time that they share counts twice");
    if (filter && profile->threads.count == 0)
        explain_emptiness(profile, filter);
    if (filter && filter->label && profile->threads.count == 0)
        explain_label(&paths, *filter);
    return profile;
}

char *cli_find_method(const struct profile *profile, enum profile_measure asked, const char *name,
                      struct error *error)
{
    enum profile_measure measure = asked < MEASURE_ALLOCATIONS ? MEASURE_WALL : MEASURE_ALLOCATIONS;
    SCOPED(profile_ranking_free)
    struct profile_ranking ranking = profile_ranking_of(profile, measure, KEY_METHOD);
    profile_ranking_sort_by_total(&ranking);
    SCOPED_FREE char *instance = xasprintf("#%s", name);
    SCOPED_FREE char *singleton = xasprintf(".%s", name);
    SCOPED_FREE char *nested = xasprintf("::%s", name);
    SCOPED_FREE char *similar = xstrdup("");
    const char *short_for = NULL;
    size_t short_count = 0;
    size_t similar_count = 0;
    vec_each (row, &ranking.rows) {
        if (strcmp(row->name, name) == 0 ||
            profile_func_is_named(profile, &profile->funcs.items[row->func], name))
            return xstrdup(name);
        if (!strchr(row->name, ' ') &&
            (text_ends_with(row->name, instance) || text_ends_with(row->name, singleton) ||
             text_ends_with(row->name, nested))) {
            short_for = row->name;
            short_count++;
        }
        if (strcasestr(row->name, name) && similar_count++ < 5) {
            SCOPED_FREE char *before = similar;
            similar = xasprintf("%s%s%s", before, *before ? ", " : "", row->name);
        }
    }
    if (short_count == 1)
        return xstrdup(short_for);
    if (short_count > 1)
        error_set(error, "several methods are called %s", name);
    else
        error_set(error, "no sample has a method called %s", name);
    if (*similar)
        error_remedy(error, "Give a full name, such as: %s", similar);
    else
        error_remedy(error, "`rbsample report RECORDING --by method` lists them.");
    return NULL;
}
