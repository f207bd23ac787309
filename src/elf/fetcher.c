/* The queue of debug files to fetch, and the thread that works through it. */
#include "rbsample/elf/fetcher.h"
#include "debuginfod.h"
#include "image_private.h"
#include "rbsample/base/clock.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

static const nanoseconds DEFAULT_WAIT = 10 * SECOND;
/* A look-up of a host's name cannot be cancelled, and must not hold up the exit. */
static const nanoseconds CANCEL_PATIENCE = 1500 * MILLISECOND;

struct request {
    struct elf_image *image; /* never touched by the fetching thread */
    struct elf_build_id build_id;
    bool is_for_ruby;
};

struct debug_fetcher {
    pthread_t thread;
    bool has_thread;
    atomic_bool is_cancelled;
    nanoseconds wait_left;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    VEC(struct request) requests;
    size_t answered; /* they are answered in order */
    struct error warning;
};

struct debug_fetcher *debug_fetcher_new(void)
{
    if (!elf_debug_has_servers())
        return NULL;
    struct debug_fetcher *fetcher = xcalloc(1, sizeof *fetcher);
    *fetcher = (struct debug_fetcher){.wait_left = DEFAULT_WAIT,
                                      .lock = PTHREAD_MUTEX_INITIALIZER,
                                      .changed = PTHREAD_COND_INITIALIZER};
    /* This is libdebuginfod's own limit for one download, in seconds. Zero is none. */
    const char *limit = getenv("DEBUGINFOD_MAXTIME");
    long seconds = limit ? strtol(limit, NULL, 10) : 0;
    if (seconds > 0 && seconds <= INT32_MAX)
        fetcher->wait_left = (nanoseconds)seconds * SECOND;
    return fetcher;
}

void debug_fetcher_free(struct debug_fetcher *fetcher)
{
    if (!fetcher)
        return;
    pthread_mutex_lock(&fetcher->lock);
    fetcher->is_cancelled = true;
    vec_each (request, &fetcher->requests)
        elf_image_release(request->image);
    pthread_cond_broadcast(&fetcher->changed);
    pthread_mutex_unlock(&fetcher->lock);
    struct timespec deadline = clock_timespec(clock_read(CLOCK_REALTIME) + CANCEL_PATIENCE);
    if (fetcher->has_thread && pthread_timedjoin_np(fetcher->thread, NULL, &deadline) != 0)
        return; /* the thread still uses it */
    vec_free(&fetcher->requests);
    free(fetcher);
}

/* Gives an errno value, or zero. dwz may have moved part of the DWARF to a second file. */
static int download(struct debuginfod *servers, const struct elf_build_id *build_id)
{
    SCOPED(elf_file_close) struct elf_file file = {0};
    struct elf_build_id shared;
    int fd = debuginfod_download(servers, build_id);
    if (fd < 0)
        return -fd;
    if (!elf_file_adopt(&file, fd, "") || !elf_debug_shared_id(file.elf, &shared))
        return 0;
    SCOPED_FD int second = debuginfod_download(servers, &shared);
    return second < 0 ? -second : 0;
}

static void note_trouble(struct debug_fetcher *fetcher, const struct error *trouble)
{
    if (*fetcher->warning.cause)
        return;
    error_set(&fetcher->warning, "debug files are not fetched from DEBUGINFOD_URLS: %s",
              trouble->cause);
    error_remedy(&fetcher->warning, "%s",
                 *trouble->remedy ? trouble->remedy : "Check that variable, or unset it.");
}

static void *serve(void *argument)
{
    struct debug_fetcher *fetcher = argument;
    struct error trouble;
    struct debuginfod *servers = debuginfod_open(&fetcher->is_cancelled, &trouble);
    pthread_mutex_lock(&fetcher->lock);
    while (!fetcher->is_cancelled) {
        if (fetcher->answered == fetcher->requests.count) {
            pthread_cond_wait(&fetcher->changed, &fetcher->lock);
            continue;
        }
        struct request request = fetcher->requests.items[fetcher->answered];
        pthread_mutex_unlock(&fetcher->lock);
        int failure = servers ? download(servers, &request.build_id) : 0;
        if (failure)
            error_set(&trouble, "%s", strerror(failure == ETIME ? ETIMEDOUT : failure));
        pthread_mutex_lock(&fetcher->lock);
        /* Some systems set the variable for everyone, so a lack of names for libc is no news. */
        if (servers ? failure && failure != ENOENT : request.is_for_ruby)
            note_trouble(fetcher, &trouble);
        fetcher->answered++;
        pthread_cond_broadcast(&fetcher->changed);
    }
    pthread_mutex_unlock(&fetcher->lock);
    if (servers)
        debuginfod_close(servers);
    return NULL;
}

static bool start_thread(struct debug_fetcher *fetcher)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    fetcher->has_thread = pthread_create(&fetcher->thread, NULL, serve, fetcher) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return fetcher->has_thread;
}

/* Of most files only the names are wanted. Ruby's DWARF gives its layout too. */
static bool needs_debug_file(struct elf_image *image, bool is_ruby)
{
    Elf *elf = image->binary.file.elf;
    if (image->debug.file.elf)
        return is_ruby && image->debug.lacks_shared && *image->headers.build_id.hex;
    return *image->headers.build_id.hex &&
           !elf_section_named(elf, is_ruby ? ".debug_info" : ".symtab");
}

void debug_fetcher_request(struct debug_fetcher *fetcher, struct elf_image *image)
{
    struct elf_symbol symbol;
    if (image->was_requested)
        return;
    image->was_requested = true;
    bool is_ruby = elf_image_find_exported(image, "rb_gc_count", &symbol);
    if (!needs_debug_file(image, is_ruby) || !(fetcher->has_thread || start_thread(fetcher)))
        return;
    image->references++;
    pthread_mutex_lock(&fetcher->lock);
    vec_push(&fetcher->requests, {image, image->headers.build_id, is_ruby});
    pthread_cond_broadcast(&fetcher->changed);
    pthread_mutex_unlock(&fetcher->lock);
}

void debug_fetcher_collect(struct debug_fetcher *fetcher)
{
    pthread_mutex_lock(&fetcher->lock);
    struct request *requests = fetcher->requests.items;
    for (size_t at = 0; at < fetcher->answered; at++) {
        elf_image_find_fetched(requests[at].image);
        elf_image_release(requests[at].image);
    }
    fetcher->requests.count -= fetcher->answered;
    if (fetcher->answered)
        memmove(requests, requests + fetcher->answered, fetcher->requests.count * sizeof *requests);
    fetcher->answered = 0;
    pthread_mutex_unlock(&fetcher->lock);
}

void debug_fetcher_wait(struct debug_fetcher *fetcher)
{
    nanoseconds end = clock_now() + fetcher->wait_left;
    struct timespec deadline = clock_timespec(end);
    pthread_mutex_lock(&fetcher->lock);
    while (fetcher->answered < fetcher->requests.count && clock_now() < end)
        pthread_cond_clockwait(&fetcher->changed, &fetcher->lock, CLOCK_MONOTONIC, &deadline);
    if (fetcher->answered < fetcher->requests.count && !*fetcher->warning.cause) {
        error_set(&fetcher->warning, "not every debug file came from DEBUGINFOD_URLS in time");
        error_remedy(&fetcher->warning,
                     "Allow more seconds with DEBUGINFOD_MAXTIME, or unset DEBUGINFOD_URLS.");
    }
    pthread_mutex_unlock(&fetcher->lock);
    nanoseconds now = clock_now();
    fetcher->wait_left = now < end ? end - now : 0;
    debug_fetcher_collect(fetcher);
}

/* Only the caller's thread changes the count. */
bool debug_fetcher_is_busy(const struct debug_fetcher *fetcher)
{
    return fetcher->requests.count > 0;
}

struct error debug_fetcher_warning(struct debug_fetcher *fetcher)
{
    pthread_mutex_lock(&fetcher->lock);
    struct error warning = fetcher->warning;
    pthread_mutex_unlock(&fetcher->lock);
    return warning;
}
