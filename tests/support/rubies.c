/* Finding the cached Rubies and tools. */
#include "support/rubies.h"

#include <stdlib.h>
#include <unistd.h>

static const char *cache_folder(void)
{
    const char *chosen = getenv("RBSAMPLE_CACHE");
    const char *caches = getenv("XDG_CACHE_HOME");
    if (chosen && *chosen)
        return chosen;
    if (caches && *caches)
        return test_format("%s/rbsample", caches);
    return test_format("%s/.cache/rbsample", getenv("HOME"));
}

const char *test_cached(const char *name)
{
    const char *path = test_format("%s/%s", cache_folder(), name);
    if (access(path, F_OK) != 0)
        test_skip(test_format("%s is missing; scripts/fetch gets it, or says why not", path));
    return path;
}

const char *test_ruby(const char *name)
{
    if (strcmp(name, "system") == 0)
        return "/usr/bin/ruby";
    test_cached(test_format("rubies/%.*s/.complete", (int)strcspn(name, "/"), name));
    return test_cached(test_format("rubies/%s/bin/ruby", name));
}

const char *test_tool(const char *name)
{
    const char *tools = test_format("%s/tools/bin", cache_folder());
    const char *search = test_format("%s:%s", tools, getenv("PATH"));
    for (char *rest = test_format("%s", search); rest;) {
        const char *folder = strsep(&rest, ":");
        const char *path = test_format("%s/%s", folder, name);
        if (access(path, X_OK) != 0)
            continue;
        /* The cached scripts start with `env node`, and need the Node beside them. */
        if (strcmp(folder, tools) == 0)
            setenv("PATH", search, 1);
        return path;
    }
    test_skip(test_format("%s is not installed; scripts/test installs it", name));
}

static bool is_odd;

bool test_ruby_is_odd(void)
{
    return is_odd;
}

void test_note_ruby(const char *name)
{
    static const char *const odd[] = {"stripped-3.2.2", "stripped-3.3.6", "stripped-4.0.2",
                                      "conda-2.7.2",    "conda-3.1.2",    "conda-3.4.8",
                                      "conda-4.0.6",    "dwarf-static"};
    for (size_t i = 0; i < ARRAY_COUNT(odd); i++)
        is_odd |= strcmp(name, odd[i]) == 0;
}

const char *const *test_ruby_command(const char *name, const char *const *args)
{
    return args_join(ARGS(test_ruby(name), "--disable-gems", "-W0", "-I", BUILT_FIXTURE("")), args);
}

struct child *test_ruby_start(const char *name, const char *const *args)
{
    struct child *child = child_start(test_ruby_command(name, args));
    child_wait_line(child, "ready");
    return child;
}
