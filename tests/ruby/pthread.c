/* Where glibc says that a thread's tid is. */
#include "../../src/ruby/attach/attach.h"
#include "rbsample/target/live/process.h"
#include "support/support.h"

/* Runs Ruby on a copy of libc in which `edit`, Ruby code, has changed the bytes in `libc`. */
static uint32_t offset_with(const char *edit)
{
    const char *script =
        test_format("libc = File.binread(File.read('/proc/self/maps')[%%r{/.*/libc\\.so.*}])\n"
                    "%s or abort 'nothing was changed'\nFile.binwrite('libc.so.6', libc)",
                    edit);
    command_output(test_ruby_command("system", ARGS("-e", script)));
    setenv("LD_PRELOAD", test_path("libc.so.6"), 1);
    struct child *child =
        test_ruby_start("system", ARGS("-e", "puts 'ready'; $stdout.flush; sleep"));
    unsetenv("LD_PRELOAD");

    struct error error;
    struct process *process = live_process_open(child->pid, &error);
    cr_assert_not_null(process, "%s", error.cause);
    struct elf_cache *images = elf_cache_new();
    struct elf_space *space = elf_space_new(images, &process->space);
    uint32_t offset = ruby_pthread_tid_offset(space, arch_host());
    elf_space_free(space);
    elf_cache_free(images);
    process_close(process);
    return offset;
}

Test(pthread, tid_offset_is_what_glibc_tells_debuggers)
{
    const char *edit = test_format("libc.gsub!([32, 1, %u].pack('L3'), [32, 1, 1234].pack('L3'))",
                                   arch_host()->pthread_tid_offset);
    cr_expect_eq(offset_with(edit), 1234);
}

Test(pthread, tid_offset_is_the_processors_usual_one_in_an_older_glibc)
{
    cr_expect_eq(offset_with("libc.gsub!('_thread_db_pthread_tid', '_thread_db_pthread_xxx')"),
                 arch_host()->pthread_tid_offset);
}
