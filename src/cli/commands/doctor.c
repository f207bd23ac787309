/* `rbsample doctor`. */
#include "../sampling_options.h"
#include "rbsample/inspect/inspect.h"
#include "rbsample/target/kernel/program.h"
#include "rbsample/target/ptrace/watchpoint.h"

#include <stdarg.h>
#include <stdio.h>

static const struct argp parser = {
    .children = cli_target_children,
    .args_doc = "--pid PID",
    .doc = "Check whether a process can be profiled, and what its profile would lack.\v"
           "It does not stop the process. The exit status is 0 if it can be recorded.\n\n"
           "Example:\n"
           "  rbsample doctor --pid 4242",
};

static __attribute__((format(printf, 2, 3))) void row(const char *topic, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    printf("%-12s", topic);
    vprintf(format, values);
    putchar('\n');
    va_end(values);
}

static void print_access(const struct inspection *found)
{
    const struct proc_access *access = &found->access;
    row("Permission", "%s: %s, %s CAP_SYS_PTRACE", found->readable ? "granted" : "refused",
        access->same_user ? "the same user" : "another user",
        access->privileged ? "with" : "without");
    if (access->yama_scope < 0)
        row("Yama", "not in this kernel");
    else
        row("Yama", "kernel.yama.ptrace_scope is %d", access->yama_scope);
    if (access->tracer) {
        row("Tracer", "process %d is tracing it, so sampling will be as with --nonblocking",
            access->tracer);
        row("", "Detach that tracer to get whole stacks and native frames of running threads.");
    } else {
        row("Tracer", "none");
    }
}

static void print_capture(void)
{
    struct error why;
    struct kernel_program *program = kernel_program_load(&why);
    if (program) {
        row("Capture", "kernel: stacks are copied without a stop%s",
            watchpoint_count() ? ", and --exact can be used" : "");
    } else {
        row("Capture", "ptrace: each sample is a short stop, since %s", why.cause);
        row("", "For kernel capture%s: %s", watchpoint_count() ? " and --exact" : "", why.remedy);
    }
    kernel_program_free(program);
}

static void print_ruby(const struct inspection *found)
{
    row("Ruby", "%s in %s, %s", found->version, found->library,
        found->has_symbols ? "with symbols" : "stripped");
    static const char *const sources[] = {
        [LAYOUT_DWARF] = "from the DWARF of",
        [LAYOUT_BUILTIN] = "built-in, taken from",
        [LAYOUT_FILE] = "from the file, for",
    };
    row("Layout", "%s Ruby %s, and checked against the live VM", sources[found->layout.source],
        found->layout.version);
    if (*found->layout_warning.cause) {
        row("", "%s", found->layout_warning.cause);
        row("", "%s", found->layout_warning.remedy);
    }

    if (found->libc == LIBC_MUSL)
        row("C library", "musl, which has no unwind tables, so its frames are found from its code");
    if (*found->debuginfod_warning.cause) {
        row("Debuginfod", "%s", found->debuginfod_warning.cause);
        row("", "%s", found->debuginfod_warning.remedy);
    }

    bool whole = found->has_symbols && !found->has_jit_code && !found->lacks_musl_names;
    for (enum ruby_feature feature = 0; feature < RUBY_FEATURE_COUNT; feature++) {
        if (found->has[feature])
            continue;
        struct error loss;
        ruby_feature_explain(&found->layout, feature, &loss);
        row("Missing", "part of the layout does not fit, so %s", loss.cause);
        row("", "%s", loss.remedy);
        whole = false;
    }
    if (!found->has_symbols) {
        row("Missing", "names for libruby's private C functions; Ruby and C methods have theirs");
        row("", "Install this Ruby's debug symbols, such as Debian's -dbgsym package.");
    }
    if (found->lacks_musl_names) {
        row("Missing", "names for musl's private functions; its public ones have theirs");
        row("", "Install its debug symbols, such as Alpine's musl-dbg package.");
    }
    if (found->has_jit_code) {
        row("Missing", "the line in a method's own JIT code, and methods that the JIT has inlined");
        row("", "Run without --yjit or --zjit to see them.");
    }
    struct error sandbox;
    if (!proc_access_check_kernel(&sandbox)) {
        row("Missing", "%s", sandbox.cause);
        row("", "%s", sandbox.remedy);
    } else if (whole) {
        row("Missing", "nothing");
    }
}

static void print_memory_obstacle(const char *lost, const struct error *why)
{
    row("Memory", "%s will not work: %s", lost, why->cause);
    if (*why->remedy)
        row("", "%s", why->remedy);
}

static void print_memory(pid_t pid, const struct inspection *found)
{
    SCOPED(watchpoint_close) struct watchpoint probe = {.fd = -1};
    struct error why;
    if (!found->has_heap)
        print_memory_obstacle("heap, --allocations and --retained", &found->no_heap);
    else if (!watchpoint_probe(&probe, &why) || !watchpoint_check_access(pid, &why))
        print_memory_obstacle("--allocations and --retained", &why);
    else if (found->access.tracer)
        row("Memory",
            "under that tracer --retained will not work, and --allocations needs kernel capture");
    else
        row("Memory", "heap, --allocations and --retained can be used");
    if (found->has_heap && found->libc == LIBC_MUSL)
        row("", "Blocks from musl's malloc are not followed: they go to whoever first touched each "
                "page.");
}

int cli_doctor(int argc, char **argv)
{
    struct sampling_arguments arguments = {.options = RECORD_DEFAULTS, .needs_pid = true};
    cli_parse(&parser, argc, argv, 0, &arguments);

    struct error error;
    struct inspection found;
    if (!cli_load_layout(&arguments, &error))
        return cli_fail(&error);
    bool attached = inspect_process(arguments.pid, &arguments.options, &found, &error);
    if (found.exists)
        print_access(&found);
    if (attached) {
        print_capture();
        print_ruby(&found);
        print_memory(arguments.pid, &found);
        printf("\nProcess %d can be recorded.\n", arguments.pid);
    }
    int status = cli_finish_output(EXIT_SUCCESS);
    return attached ? status : cli_fail(&error);
}
