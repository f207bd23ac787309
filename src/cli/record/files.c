/* The two files that `record` writes: the recording, and the profile that is made from it. */
#include "../sources.h"
#include "record.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *default_name(const struct record_request *request, pid_t pid)
{
    char date[32] = "";
    struct tm local;
    time_t now = time(NULL);
    if (localtime_r(&now, &local))
        (void)strftime(date, sizeof date, "%Y%m%d-%H%M%S", &local);
    const struct report_format *format = request->format;
    const char *ending = format == report_format_named("firefox") ? ".json.gz"
                         : format->endings[0]                     ? format->endings[0]
                                                                  : ".json";
    return xasprintf("rbsample-%s-%d%s", date, pid, ending);
}

void record_give_to_user(const struct record_request *request, int fd)
{
    struct host_user user;
    if (!request->as_root && host_sudo_user(&user) && fchown(fd, user.uid, user.gid) != 0)
        cli_warn("the files belong to root, since this file system cannot change their owner");
}

static bool open_file(struct output_file *file, const char *path, bool chosen,
                      const struct record_request *request, struct error *error)
{
    if (!output_file_open(file, path, chosen, error))
        return false;
    /* One that replaces another user's file is that user's already. */
    struct stat status;
    if (file->temporary && fstat(file->fd, &status) == 0 && status.st_uid == geteuid())
        record_give_to_user(request, file->fd);
    return true;
}

bool record_files_open(struct record_files *files, const struct record_request *request,
                       struct error *error)
{
    if (!request->format)
        return open_file(&files->recording, request->output, false, request, error);
    SCOPED_FREE char *fallback = default_name(request, request->pid);
    if (!open_file(&files->profile, request->output ? request->output : fallback,
                   request->output != NULL, request, error))
        return false;
    /* That proved the place writable. A file that has a name would outlive a SIGKILL. */
    if (files->profile.temporary && !files->profile.unnamed)
        unlink(files->profile.temporary);
    /* There is nothing beside a pipe or a device. */
    files->profile_is_stream = !files->profile.temporary;
    files->has_default_name = !request->output || files->profile_is_stream;
    SCOPED_FREE char *path =
        cli_recording_path(files->has_default_name ? fallback : request->output);
    return open_file(&files->recording, path, false, request, error);
}

void record_files_name_after(struct record_files *files, const struct record_request *request,
                             pid_t pid)
{
    if (!files->has_default_name)
        return;
    SCOPED_FREE char *name = default_name(request, pid);
    free(files->recording.path);
    files->recording.path = cli_recording_path(name);
    if (!request->output) {
        free(files->profile.path);
        files->profile.path = xstrdup(name);
    }
}

/* The command that makes the profile later, or else shows the summary. The caller frees it. */
static char *report_command(const struct record_files *files, const struct record_request *request)
{
    SCOPED_FREE char *recording = cli_quote_path(files->recording.path);
    if (!request->format || files->profile_is_whole)
        return xasprintf("rbsample report %s", recording);
    SCOPED_FREE char *profile =
        files->profile_is_stream ? xstrdup("FILE") : cli_quote_path(files->profile.path);
    return xasprintf("rbsample report %s -f %s -o %s%s", recording, request->format->name, profile,
                     request->source ? " --source" : "");
}

/* `state` is what is known of the recording. The remedy of a limit stays, since it still applies.
 */
static bool explain_failure(const struct record_files *files, const struct record_request *request,
                            const char *state, struct error *error)
{
    SCOPED_FREE char *command = report_command(files, request);
    SCOPED_FREE char *advice = xstrdup(error->remedy);
    return error_remedy(error, "The recording is %s: `%s` converts it.%s%s", state, command,
                        *advice ? " " : "", advice);
}

static bool fail_to_write(const struct record_files *files, const struct record_request *request,
                          struct error *error)
{
    return explain_failure(files, request, files->loaded->complete ? "safe" : "cut short, but kept",
                           error);
}

bool record_files_load(struct record_files *files, const struct record_request *request,
                       struct error *error)
{
    /* By descriptor, since under root its name may be in a folder that others can change. */
    struct profile_input input = {.fd = files->recording.fd, .name = files->recording.path};
    struct profile_filter filter = {.max_memory = request->max_memory};
    files->loaded = profile_load_inputs(&input, 1, &filter, error);
    if (!files->loaded)
        return explain_failure(files, request, "kept", error);
    cli_warn_of_losses(files->loaded);
    return true;
}

bool record_files_reopen(struct record_files *files, const struct record_request *request,
                         struct error *error)
{
    struct output_file fresh;
    if (files->profile_is_stream)
        return true;
    if (!open_file(&fresh, files->profile.path, false, request, error))
        return fail_to_write(files, request, error);
    output_file_close(&files->profile);
    files->profile = fresh;
    return true;
}

bool record_files_write(struct record_files *files, const struct record_request *request,
                        struct error *error)
{
    struct report_options options = {.sources = sources_of_listener(request->options.sources),
                                     .max_output = request->max_output};
    return report_write(files->loaded, request->format, &options, files->profile.fd,
                        files->profile.path, error) ||
           fail_to_write(files, request, error);
}

bool record_files_commit(struct record_files *files, const struct record_request *request,
                         struct error *error)
{
    files->profile_is_whole = output_file_commit(&files->profile, error);
    return files->profile_is_whole || fail_to_write(files, request, error);
}

bool record_files_summarise(struct record_files *files, const struct record_request *request,
                            struct error *error)
{
    (void)request;
    (void)error;
    cli_summary(files->loaded, files->recording.path,
                files->profile_is_whole ? files->profile.path : NULL);
    return true;
}

void record_files_abandon(struct record_files *files, const struct record_request *request)
{
    if (files->profile.temporary && !files->profile.unnamed)
        unlink(files->profile.temporary);
    struct error note;
    error_set(&note, "interrupted before the %s was written",
              request->format && !files->profile_is_whole ? "profile" : "summary");
    explain_failure(files, request, "kept", &note);
    cli_fail(&note);
}

void record_files_close(struct record_files *files)
{
    output_file_close(&files->recording);
    output_file_close(&files->profile);
}
