/* Attaching at the first moment that a starting Ruby allows. */
#include "ruby/probe.h"

enum {
    LAUNCHES = 5
};

/* It opens the process afresh, since that may have called exec. Gives whether it attached. */
static bool try_attaching(pid_t pid, struct elf_cache *images, struct ruby_build_cache *builds)
{
    struct error error;
    struct process *process = live_process_open(pid, &error);
    if (!process)
        return false;
    struct elf_space *space = elf_space_new(images, &process->space);
    struct ruby_vm *vm = NULL;
    bool is_attached =
        ruby_vm_attach(builds, space, &process->memory, &vm, &error) == RUBY_ATTACHED;
    if (is_attached) {
        const struct ruby_vm_info *facts = ruby_vm_info(vm);
        cr_expect_neq(facts->fiber_pool, 0);
        cr_expect_neq(facts->encodings, 0);
        for (size_t feature = 0; feature < RUBY_FEATURE_COUNT; feature++)
            cr_expect(facts->has[feature], "feature %zu is off", feature);
        ruby_vm_free(vm);
    }
    elf_space_free(space);
    process_close(process);
    return is_attached;
}

TEST_ON(STRIPPED_RUBIES, boot, costs_no_feature)
{
    struct elf_cache *images = elf_cache_new();
    for (int launch = 0; launch < LAUNCHES; launch++) {
        struct ruby_build_cache *builds = ruby_build_cache_new(NULL);
        struct child *child = child_start(test_ruby_command(ruby, ARGS("-e", "$stdin.gets")));
        /* There is no pause, since the moments of interest last about a millisecond. */
        for (nanoseconds start = clock_now(); !try_attaching(child->pid, images, builds);) {
            if (clock_now() - start > 60 * SECOND)
                test_fail("it was never attached to");
        }
        child_succeed(child);
        ruby_build_cache_free(builds);
    }
    elf_cache_free(images);
}
