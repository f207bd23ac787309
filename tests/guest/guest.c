/* Booting a guest, and reading what its job left. */
#include "guest/guest.h"

#include <stdlib.h>
#include <unistd.h>

const char *guest_run(struct guest guest, const char *commands)
{
    test_cached(test_format("guests/kernels/%s/.complete", guest.kernel));
    test_cached(test_format("guests/roots/%s/.complete", guest.root));
    command_output(
        ARGS("install", "-D", guest.rbsample ? guest.rbsample : RBSAMPLE, "bin/rbsample"));
    /* The guest's users must get in. */
    command_output(ARGS("chmod", "755", ".", "bin"));
    test_file_write("job.sh", test_format(". /fixtures/guest/steps.sh\n%s\n", commands));

    const char *const *script = ARGS(SOURCE_DIR "/scripts/guest");
    struct child *machine =
        child_start(args_join(args_join(script, guest.options ? guest.options : NO_OPTIONS),
                              ARGS(guest.kernel, guest.root, test_folder())));
    return guest_finish(machine);
}

const char *guest_finish(struct child *machine)
{
    while (child_is_alive(machine))
        clock_sleep_until(clock_now() + 100 * MILLISECOND);
    return child_succeed(machine).out;
}

struct outcome guest_step(const char *name)
{
    const char *status = test_file_read(test_format("%s.status", name));
    if (!*status)
        test_fail("the step %s left no status", name);
    return (struct outcome){
        .status = (int)strtol(status, NULL, 10),
        .out = test_file_read(test_format("%s.out", name)),
        .err = test_file_read(test_format("%s.err", name)),
    };
}

struct outcome guest_step_succeeded(const char *name)
{
    struct outcome outcome = guest_step(name);
    if (outcome.status != 0)
        test_fail("the step %s ended with status %d\nstderr: %.3500s\nstdout: %.1500s", name,
                  outcome.status, outcome.err, outcome.out);
    return outcome;
}

bool guest_runs_all(void)
{
    const char *chosen = getenv("RBSAMPLE_TEST_GUESTS");
    return chosen && strcmp(chosen, "all") == 0;
}
