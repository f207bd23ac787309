/* Finding the frameworks, starting a database, and reading `requests`. */
#include "frameworks.h"
#include "rbsample/profile/profile.h"

#include <netinet/in.h>
#include <sys/socket.h>

const char *frameworks_ruby(const char *release)
{
    test_cached(test_format("frameworks/%s/.complete", release));
    return test_cached(test_format("frameworks/%s/bin/ruby", release));
}

const char *frameworks_command(const char *release, const char *name)
{
    return test_cached(test_format("frameworks/%s/root/usr/bin/%s", release, name));
}

/* PostgreSQL cannot choose one for itself. */
static unsigned free_port(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    SCOPED_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) != 0)
        test_fail("there is no free port on loopback");
    return ntohs(address.sin_port);
}

static const char *const *postgresql_command(const char *name, const char *const *args)
{
    const char *libraries = test_path("postgresql/usr/lib/" HOST_CPU "-linux-gnu");
    const char *program = test_path(test_format("postgresql/usr/lib/postgresql/15/bin/%s", name));
    return as_ordinary_user(args_join(
        ARGS("env", test_format("LD_LIBRARY_PATH=%s", libraries), program, "-D", "database"),
        args));
}

/* It refuses to run as root, and no other user may be able to reach the cache. */
const char *postgresql_start(void)
{
    test_cached("postgresql/.complete");
    if (command_run(ARGS("cp", "-al", test_cached("postgresql"), ".")).status != 0)
        command_output(ARGS("cp", "-a", test_cached("postgresql"), "."));
    command_output(postgresql_command("initdb", ARGS("--no-sync", "--no-locale", "-U", "shop")));
    const char *port = test_format("%u", free_port());
    struct child *server = child_start(
        postgresql_command("postgres", ARGS("-h", "127.0.0.1", "-p", port, "-k", "", "-F",
                                            "--jit=off", "--dynamic_shared_memory_type=mmap")));
    WAIT_UNTIL(strstr(test_file_read(server->err_path), "ready to accept") ||
               !child_is_alive(server));
    if (!child_is_alive(server))
        test_fail("PostgreSQL ended: %s", child_finish(server).err);
    return test_format("postgresql://shop@127.0.0.1:%s/postgres", port);
}

json_t *run_requests(struct run run, const char *const *options)
{
    return json_parse(command_output(
        args_join(ARGS(RBSAMPLE, "requests", run.recording, "-f", "json"), options)));
}

json_t *requests_label(json_t *requests, const char *name)
{
    return json_pick(json_at(requests, "labels"), "name", name);
}

void expect_not_recorded(struct run run, const char *secret)
{
    struct error error;
    const char *path = test_path(run.recording);
    SCOPED(profile_free_scoped) struct profile *profile = profile_load(&path, 1, NULL, &error);
    cr_assert_not_null(profile, "%s", error.cause);
    vec_each (row, &profile->strings.rows) {
        if (strstr(row->text, secret))
            test_fail("the recording holds %s", row->text);
    }
}
