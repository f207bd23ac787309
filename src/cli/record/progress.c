/*
 * The progress line. Beside a command it goes on the terminal's last row, which is taken out of
 * scrolling, and it gives way to a program that handles the terminal itself.
 */
#include "record.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define CLEAR_ROW "\033[2K"
#define MAKE_ROOM_BELOW "\033D\033[A"

static const nanoseconds REDRAW_PERIOD = 200 * MILLISECOND;

void progress_hide(struct progress *progress)
{
    if (progress->reserved_row)
        (void)fprintf(stderr, SAVE_CURSOR "\033[r\033[%u;1H" CLEAR_ROW RESTORE_CURSOR,
                      progress->reserved_row);
    else if (progress->visible)
        (void)fputs("\r" CLEAR_ROW, stderr);
    progress->visible = false;
    progress->reserved_row = 0;
}

static bool may_draw(const struct progress *progress)
{
    struct termios modes;
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (foreground > 0 && foreground != getpgrp())
        return false;
    return !progress->shares_terminal ||
           (tcgetattr(STDERR_FILENO, &modes) == 0 && (modes.c_lflag & ICANON));
}

static char *describe(const struct progress *progress, const struct recorder_status *status)
{
    if (!status->attached)
        return xstrdup("rbsample: waiting for Ruby to start");
    return xasprintf("Recording %zu process%s: %.1f s, %" PRIu64 " samples, %" PRIu64 " missed%s",
                     status->recording, status->recording == 1 ? "" : "es",
                     (double)status->stats.duration / (double)SECOND, status->stats.ticks,
                     status->stats.missed_ticks,
                     progress->shares_terminal ? "" : ". Ctrl-C ends it.");
}

void progress_show(struct progress *progress, const struct recorder_status *status)
{
    nanoseconds now = clock_now();
    if (!progress->enabled || now < progress->next_draw)
        return;
    bool is_first = progress->next_draw == 0;
    progress->next_draw = now + REDRAW_PERIOD;
    if (is_first || !may_draw(progress)) {
        progress_hide(progress);
        return;
    }
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    unsigned row = progress->shares_terminal && size.ws_row > 2 ? size.ws_row : 0;
    if (row != progress->reserved_row) {
        progress_hide(progress);
        if (row)
            (void)fprintf(stderr, MAKE_ROOM_BELOW SAVE_CURSOR "\033[1;%ur" RESTORE_CURSOR, row - 1);
    }
    SCOPED_FREE char *text = describe(progress, status);
    int width = size.ws_col ? size.ws_col - 1 : 79;
    if (row)
        (void)fprintf(stderr, SAVE_CURSOR "\033[%u;1H" CLEAR_ROW "%.*s" RESTORE_CURSOR, row, width,
                      text);
    else
        (void)fprintf(stderr, "\r" CLEAR_ROW "%.*s", width, text);
    progress->visible = true;
    progress->reserved_row = row;
}
