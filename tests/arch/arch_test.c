/* Choosing an architecture. */
#include "rbsample/arch/arch.h"
#include "support/support.h"

#include <elf.h>
#include <stdio.h>
#include <sys/utsname.h>

Test(arch, the_host_is_the_one_that_this_program_was_built_for)
{
    Elf64_Ehdr header;
    FILE *program = fopen("/proc/self/exe", "re");
    cr_assert_not_null(program);
    cr_assert_eq(fread(&header, sizeof header, 1, program), 1);
    cr_assert_eq(fclose(program), 0);
    cr_expect_eq(arch_for_machine(header.e_machine), arch_host());

    struct utsname system;
    cr_assert_eq(uname(&system), 0);
    cr_expect_str_eq(arch_host()->name, system.machine);
}

Test(arch, an_unknown_machine_has_none)
{
    cr_expect_null(arch_for_machine(EM_NONE));
    cr_expect_null(arch_for_machine(EM_VAX));
}
