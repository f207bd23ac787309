/* Rotating a recorder through files that exist only in memory. */
#include "window.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define PIECE_NAME "the live recording"

bool window_advance(struct window *window, struct recorder *recorder, struct error *error)
{
    struct recorder_output output = {memfd_create("rbsample-top", MFD_CLOEXEC), .name = PIECE_NAME};
    if (output.fd < 0)
        return error_set(error, "cannot make room for " PIECE_NAME ": %s", strerror(errno));
    vec_push(&window->pieces, (struct profile_input){output.fd, output.name});
    if (window->pieces.count == 1)
        return recorder_start(recorder, &output, error);
    if (window->pieces.count > window->limit + 1) {
        struct profile_input *oldest = window->pieces.items;
        fd_release(&oldest->fd);
        memmove(oldest, oldest + 1, --window->pieces.count * sizeof *oldest);
    }
    return recorder_rotate(recorder, &output, error);
}

struct profile *window_load(const struct window *window, struct error *error)
{
    return profile_load_inputs(window->pieces.items, window->pieces.count - 1, NULL, error);
}

void window_free(struct window *window)
{
    vec_each (piece, &window->pieces)
        fd_release(&piece->fd);
    vec_free(&window->pieces);
}
