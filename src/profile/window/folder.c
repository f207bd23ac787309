/* Loading a window while its files come and go. */
#include "rbsample/profile/window/folder.h"
#include "rbsample/base/file.h"
#include "rbsample/base/text.h"
#include "rbsample/profile/window/names.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* There may be thousands of files, and descriptors for only so many. */
enum {
    MOST_HELD = 256
};

typedef VEC(struct profile_input) input_list;

void path_list_free(path_list *paths)
{
    vec_each (path, paths)
        free(*path);
    vec_free(paths);
}

static bool is_of_a_window(const char *path)
{
    nanoseconds start;
    return name_parse(path, NAME_WINDOW, &start);
}

/* A daemon keeps its present file locked. */
static bool is_being_written(const char *path)
{
    SCOPED_FD int fd = is_of_a_window(path) ? file_open_regular(AT_FDCWD, path) : -1;
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

static bool is_about(const struct error *error, const char *path)
{
    return strstr(error->cause, text_base_name(path)) != NULL;
}

static void forgive_losses(struct profile *profile, const char *path)
{
    size_t kept = 0;
    vec_each (loss, &profile->losses) {
        if (!is_about(loss, path))
            profile->losses.items[kept++] = *loss;
    }
    profile->losses.count = kept;
}

/*
 * A daemon deletes its oldest files first, and one that is open can still be read. Otherwise each
 * deletion would make a slow reader start again, until no file was left. The names are borrowed.
 */
static input_list hold_oldest(const path_list *paths)
{
    input_list inputs = {0};
    size_t held = 0;
    vec_each (path, paths) {
        int fd =
            held < MOST_HELD && is_of_a_window(*path) ? file_open_regular(AT_FDCWD, *path) : -1;
        held += fd >= 0;
        vec_push(&inputs, (struct profile_input){.fd = fd, .name = *path});
    }
    return inputs;
}

static void input_list_free(input_list *inputs)
{
    vec_each (input, inputs)
        fd_release(&input->fd);
    vec_free(inputs);
}

/* Takes out the file of a window that the error is about, and gives its name. */
static const char *take_culprit(input_list *inputs, const struct error *error)
{
    for (size_t i = 0; inputs->count > 1 && i < inputs->count; i++) {
        struct profile_input *input = &inputs->items[i];
        const char *name = input->name;
        if (is_about(error, name) && is_of_a_window(name)) {
            fd_release(&input->fd);
            memmove(input, input + 1, (--inputs->count - i) * sizeof *input);
            return name;
        }
    }
    return NULL;
}

struct profile *profile_window_load(const path_list *paths, const struct profile_filter *filter,
                                    struct error *error)
{
    SCOPED(input_list_free) input_list inputs = hold_oldest(paths);
    SCOPED(path_list_free) path_list growing = {0};
    vec_each (path, paths) {
        if (is_being_written(*path))
            vec_push(&growing, xstrdup(*path));
    }
    VEC(struct error) unreadable = {0};
    struct profile *profile;
    while (!(profile = profile_load_inputs(inputs.items, inputs.count, filter, error))) {
        const char *culprit = take_culprit(&inputs, error);
        if (!culprit)
            break;
        error->remedy[0] = '\0';
        if (access(culprit, F_OK) == 0)
            vec_push(&unreadable, *error);
    }
    if (profile) {
        vec_each (path, &growing)
            forgive_losses(profile, *path);
        vec_each (loss, &unreadable)
            vec_push(&profile->losses, *loss);
        profile->complete = profile->losses.count == 0;
    }
    vec_free(&unreadable);
    return profile;
}
