/* A test's strings, files and verdicts, and the janitor process that clears up after it. */
#include "support/test.h"
#include "rbsample/base/file.h"
#include "rbsample/base/text.h"
#include "rbsample/base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

/* Long enough for a machine that is busy with other work. No passing test waits for it. */
#define PATIENCE (90 * SECOND)

#ifdef __SANITIZE_ADDRESS__
/* Leaks are found after a test has passed, and by then Criterion heeds a signal but no status. */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "abort_on_error=1";
}
#endif

static struct {
    VEC(void *) kept;
    char *folder;
    int janitor; /* takes the pids to kill, and their negatives to forget */
} current;

void *test_keep(void *allocated)
{
    vec_push(&current.kept, allocated);
    return allocated;
}

__attribute__((format(printf, 1, 0))) static char *format_list(const char *format, va_list values)
{
    char *text = NULL;
    if (vasprintf(&text, format, values) < 0)
        abort();
    return test_keep(text);
}

char *test_format(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = format_list(format, values);
    va_end(values);
    return text;
}

void test_fail(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *message = format_list(format, values);
    va_end(values);
    cr_assert_fail("%.6000s", message);
    abort();
}

void test_log(const char *variable, const char *line)
{
    const char *log = getenv(variable);
    SCOPED_FD int fd = log ? open(log, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    if (fd >= 0)
        dprintf(fd, "%s\n", line);
}

void test_skip(const char *reason)
{
    const char *ci = getenv("CI");
    if (ci && strcmp(ci, "true") == 0)
        test_fail("CI skips nothing: %s", reason);
    /* Criterion names a skipped test only when it is verbose, so scripts/test sums them up. */
    test_log("RBSAMPLE_SKIP_LOG", reason);
    cr_skip_test("%s", reason);
    abort();
}

/* The pipe closes when the test's process ends, even by a crash, which no .fini would see. */
__attribute__((noreturn)) static void run_janitor(int orders)
{
    VEC(pid_t) adopted = {0};
    setsid();
    dup2(orders, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    for (pid_t pid; read(STDIN_FILENO, &pid, sizeof pid) == sizeof pid;) {
        if (pid > 0)
            vec_push(&adopted, pid);
        for (size_t i = adopted.count; i-- > 0;) {
            if (adopted.items[i] == -pid)
                adopted.items[i] = adopted.items[--adopted.count];
        }
    }
    vec_each (pid, &adopted) {
        if (kill(-*pid, SIGKILL) != 0)
            kill(*pid, SIGKILL);
    }
    if (!getenv("RBSAMPLE_KEEP_TEST_FILES"))
        execlp("rm", "rm", "-rf", "--", current.folder, NULL);
    _exit(0);
}

const char *test_folder(void)
{
    if (current.folder)
        return current.folder;
    const char *parent = getenv("TMPDIR");
    char *folder = test_format("%s/rbsample-test-XXXXXX", parent ? parent : "/tmp");
    int ends[2];
    if (!mkdtemp(folder) || pipe2(ends, O_CLOEXEC) != 0)
        test_fail("cannot make %s: %s", folder, strerror(errno));
    current.folder = folder;
    pid_t janitor = fork();
    if (janitor < 0)
        test_fail("cannot fork: %s", strerror(errno));
    if (janitor == 0)
        run_janitor(ends[0]);
    close(ends[0]);
    current.janitor = ends[1];
    return folder;
}

void test_adopt(pid_t pid)
{
    test_folder();
    if (pid <= 1 || !file_write_all(current.janitor, &pid, sizeof pid))
        test_fail("cannot adopt process %d", pid);
}

void test_disown(pid_t pid)
{
    pid_t order = -pid;
    if (!file_write_all(current.janitor, &order, sizeof order))
        test_fail("cannot disown process %d", pid);
}

const char *test_path(const char *name)
{
    return name[0] == '/' ? name : test_format("%s/%s", test_folder(), name);
}

bool test_file_exists(const char *name)
{
    return access(test_path(name), F_OK) == 0;
}

char *test_file_read(const char *name)
{
    SCOPED_FD int fd = open(test_path(name), O_RDONLY | O_CLOEXEC);
    char *text = fd < 0 ? NULL : file_read_all(fd, (size_t)1 << 30, NULL);
    if (!text)
        test_fail("cannot read %s: %s", name, strerror(errno));
    return test_keep(text);
}

const char *test_file_write(const char *name, const char *text)
{
    const char *path = test_path(name);
    SCOPED_FD int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (fd < 0 || !file_write_all(fd, text, strlen(text)))
        test_fail("cannot write %s: %s", path, strerror(errno));
    return path;
}

bool test_keep_waiting(nanoseconds start)
{
    nanoseconds now = clock_now();
    /* Long waits poll seldom, so as not to take the CPU from what is being measured. */
    clock_sleep_until(now + (now - start < SECOND / 4 ? 4 : 25) * MILLISECOND);
    return now - start < PATIENCE;
}

void test_pause(nanoseconds start, const char *awaited)
{
    if (!test_keep_waiting(start))
        test_fail("gave up waiting for %s", awaited);
}

void test_start_afresh(void)
{
    if (current.folder)
        close(current.janitor);
    current.folder = NULL;
}

int test_count_in(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

void test_expect_contains(const char *text, const char *part, bool wanted, const char *file,
                          int line)
{
    cr_expect(text && (strstr(text, part) != NULL) == wanted,
              "%s:%d: \"%s\" should%s be in:\n%.3000s", text_base_name(file), line, part,
              wanted ? "" : " not", text ? text : "(null)");
}
