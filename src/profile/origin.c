/* Telling from a path whether code is the application's, a gem's or Ruby's own. */
#include "loading.h"
#include "rbsample/base/text.h"
#include "rbsample/profile/idle.h"

#include <string.h>

#define DIGITS "0123456789"

struct slice {
    const char *text;
    size_t length;
};

const char *func_origin_name(enum func_origin origin)
{
    static const char *const names[ORIGIN_COUNT] = {
        [ORIGIN_APPLICATION] = "application",
        [ORIGIN_GEM] = "gem",
        [ORIGIN_STANDARD] = "standard library",
        [ORIGIN_CFUNC] = "C method",
        [ORIGIN_NATIVE] = "native",
        [ORIGIN_GC] = "GC",
        [ORIGIN_NOTE] = "other",
    };
    return names[origin];
}

/* What follows the first `marker` in `text`, or NULL. */
static const char *after(const char *text, const char *marker)
{
    const char *found = strstr(text, marker);
    return found ? found + strlen(marker) : NULL;
}

static bool is_version(const char *text)
{
    size_t digits = strspn(text, DIGITS);
    return digits > 0 && text[digits] == '.' && strspn(text + digits + 1, DIGITS) > 0;
}

/* Bundler names a checkout after the first twelve digits of its commit. */
static bool is_revision(const char *text)
{
    return strspn(text, DIGITS "abcdef") == 12 && text[12] == '/';
}

/* RubyGems, Bundler and Debian's rubygems-integration all keep a gem in gems/NAME-VERSION/. */
static struct slice installed_gem(const char *path)
{
    struct slice gem = {0};
    for (const char *name = after(path, "/gems/"); name; name = after(name - 1, "/gems/")) {
        size_t length = strcspn(name, "/");
        /* RVM keeps all gems under gems/ruby-VERSION/. */
        if (!name[length] || (text_starts_with(name, "ruby-") && is_version(name + 5)))
            continue;
        for (size_t i = 1; i < length; i++) {
            if (name[i] == '-' && (is_version(name + i + 1) || is_revision(name + i + 1))) {
                gem = (struct slice){name, i};
                break;
            }
        }
    }
    return gem;
}

/* Distributions put packaged libraries straight under vendor_ruby/, or its folder for a version. */
static struct slice vendored_library(const char *path)
{
    const char *name = after(path, "/vendor_ruby/");
    if (!name)
        name = after(path, "/site_ruby/");
    if (!name)
        return (struct slice){0};
    if (is_version(name) && strchr(name, '/'))
        name = strchr(name, '/') + 1;
    return (struct slice){name, strcspn(name, "/.")};
}

/* The path from the standard library's folder, or NULL. */
static const char *standard_file(const char *path)
{
    static const char *const folders[] = {"/lib/ruby/", "/lib64/ruby/", "-linux-gnu/ruby/"};
    for (size_t i = 0; i < ARRAY_COUNT(folders); i++) {
        const char *rest = after(path, folders[i]);
        if (rest && is_version(rest))
            return strchr(rest, '/') ? strchr(rest, '/') + 1 : rest;
    }
    if (text_starts_with(path, "/usr/share/ruby/") ||
        text_starts_with(path, "/usr/share/rubygems/"))
        return after(path + strlen("/usr/share/"), "/");
    return NULL;
}

const char *profile_library_feature(const char *path)
{
    struct slice gem = installed_gem(path);
    if (gem.length) {
        const char *file = after(gem.text, "/");
        return text_starts_with(file, "lib/") ? file + strlen("lib/") : file;
    }
    gem = vendored_library(path);
    return gem.length ? gem.text : standard_file(path);
}

/* RubyGems runs these itself, to learn what is installed. */
static bool is_gem_specification(const char *path)
{
    return strstr(path, "/specifications/") && text_ends_with(path, ".gemspec");
}

/* Such a script only loads a gem's command, and would be at the root of every stack. */
static bool is_launcher(const char *path)
{
    static const char *const commands[] = {"bundle", "jobs",  "puma",    "rackup", "rails",
                                           "rake",   "rspec", "sidekiq", "spring", "unicorn"};
    const char *name = text_base_name(path);
    SCOPED_FREE char *folder = xstrndup(path, (size_t)(name - path));
    if (!text_ends_with(folder, "/bin/"))
        return false;
    for (size_t i = 0; i < ARRAY_COUNT(commands); i++) {
        if (strcmp(name, commands[i]) == 0)
            return true;
    }
    return strcmp(folder, "/usr/bin/") == 0 || strstr(folder, "/bundle/") ||
           strstr(folder, "/gems/");
}

bool code_is_application(const char *path)
{
    /* Before Ruby 3.3, code given to `eval` does not say whose it is. */
    return *path && !text_starts_with(path, "<internal:") && strcmp(path, "(eval)") != 0 &&
           !installed_gem(path).length && !vendored_library(path).length && !standard_file(path) &&
           !is_gem_specification(path) && !is_launcher(path);
}

bool profile_func_is_application(const struct profile *profile, const struct profile_func *func)
{
    return func->origin == ORIGIN_APPLICATION &&
           code_is_application(profile_text(profile, func->path));
}

stack_id *profile_application_stacks(const struct profile *profile)
{
    SCOPED_FREE bool *is_own = xcalloc(profile->funcs.count, sizeof *is_own);
    for (func_id func = 1; func < profile->funcs.count; func++)
        is_own[func] = profile_func_is_application(profile, &profile->funcs.items[func]);
    stack_id *own = xcalloc(profile->stacks.count, sizeof *own);
    for (stack_id stack = 1; stack < profile->stacks.count; stack++)
        own[stack] = is_own[profile_stack_frame(profile, stack)->func]
                         ? stack
                         : own[profile->stacks.items[stack].caller];
    return own;
}

void profile_func_classify(struct profile_func *func, struct strings *strings)
{
    static const enum func_origin of_kind[] = {
        [FUNC_RUBY] = ORIGIN_APPLICATION, [FUNC_CFUNC] = ORIGIN_CFUNC,
        [FUNC_NATIVE] = ORIGIN_NATIVE,    [FUNC_GC] = ORIGIN_GC,
        [FUNC_NOTE] = ORIGIN_NOTE,
    };
    func->origin = of_kind[func->kind];
    if (func->kind != FUNC_RUBY)
        return;
    const char *path = strings_text(strings, func->path);
    struct slice gem = installed_gem(path);
    if (!gem.length)
        gem = vendored_library(path);
    SCOPED_FREE char *name = xstrndup(gem.length ? gem.text : "", gem.length);
    if (text_starts_with(path, "<internal:") || strcmp(name, "rubygems") == 0 ||
        (!*name && (standard_file(path) || is_gem_specification(path)))) {
        func->origin = ORIGIN_STANDARD;
    } else if (*name) {
        func->origin = ORIGIN_GEM;
        func->gem = strings_intern(strings, name, NULL);
    }
}
