/* x86-64 against the kernel's and libunwind's headers, and against the assembler. */
#include "rbsample/arch/frames.h"
#include "rbsample/base/alloc.h"
#include "support/support.h"

#include <libunwind.h>
#include <sys/user.h>

static struct register_set set_of(const struct user_regs_struct *kernel)
{
    struct register_set set = {0};
    cr_assert_eq(arch_host()->register_set_size, sizeof *kernel);
    memcpy(&set, kernel, sizeof *kernel);
    return set;
}

Test(x86_64, each_register_of_the_kernel_has_its_number_in_libunwind)
{
    const struct arch *arch = arch_host();
    struct register_set set = set_of(&(struct user_regs_struct){.rax = UNW_X86_64_RAX,
                                                                .rbx = UNW_X86_64_RBX,
                                                                .rcx = UNW_X86_64_RCX,
                                                                .rdx = UNW_X86_64_RDX,
                                                                .rsi = UNW_X86_64_RSI,
                                                                .rdi = UNW_X86_64_RDI,
                                                                .rbp = UNW_X86_64_RBP,
                                                                .rsp = UNW_X86_64_RSP,
                                                                .r8 = UNW_X86_64_R8,
                                                                .r9 = UNW_X86_64_R9,
                                                                .r10 = UNW_X86_64_R10,
                                                                .r11 = UNW_X86_64_R11,
                                                                .r12 = UNW_X86_64_R12,
                                                                .r13 = UNW_X86_64_R13,
                                                                .r14 = UNW_X86_64_R14,
                                                                .r15 = UNW_X86_64_R15,
                                                                .rip = UNW_X86_64_RIP,
                                                                .orig_rax = UINT64_MAX});
    struct registers registers;
    arch->read_registers(&set, &registers);
    cr_assert_eq(arch->register_count, UNW_X86_64_RIP + 1);
    cr_expect_eq(registers.known, register_bit(arch->register_count) - 1);
    for (unsigned number = 0; number < arch->register_count; number++)
        cr_expect_eq(registers.values[number], arch->dwarf_numbers[number], "register %u", number);
    cr_expect_eq(registers.values[REGISTER_PC], UNW_X86_64_RIP);
    cr_expect_eq(registers.values[REGISTER_SP], UNW_X86_64_RSP);
    cr_expect_eq(registers.values[REGISTER_FP], UNW_X86_64_RBP);
}

/* The registers are those that syscall(2) lists, and the code is the kernel's ERESTARTNOHAND. */
Test(x86_64, a_system_call_is_read_and_restarted)
{
    struct user_regs_struct kernel = {
        .orig_rax = 45, .rdi = 1, .rsi = 2, .rdx = 3, .r10 = 4, .rcx = 5, .rax = (uint64_t)-4};
    struct register_set set = set_of(&kernel);
    struct system_call call = arch_host()->read_system_call(&set, NULL);
    cr_expect_eq(call.number, 45);
    cr_expect_eq(call.result, -4);
    for (size_t at = 0; at < ARRAY_COUNT(call.arguments); at++)
        cr_expect_eq(call.arguments[at], at + 1);

    arch_host()->restart_system_call(&set);
    kernel.rax = (uint64_t)-514;
    cr_expect_arr_eq(&set, &kernel, sizeof kernel);
}

struct code {
    const uint8_t *start;
    const uint8_t *end;
};

/* Assembles `text` into read-only data, after enough one-byte instructions to look back over. */
#define ASSEMBLE(text)                                                                 \
    ({                                                                                 \
        struct code assembled;                                                         \
        __asm__(".pushsection .rodata; .fill 8, 1, 0x90; 1: " text "; 2: .popsection;" \
                "lea 1b(%%rip), %0; lea 2b(%%rip), %1"                                 \
                : "=r"(assembled.start), "=r"(assembled.end));                         \
        assembled;                                                                     \
    })

static enum call_kind kind_of(struct code code)
{
    const struct arch_frames *frames = arch_host()->frames;
    return frames->classify_call(code.end - frames->longest_call);
}

Test(x86_64, calls_are_known_by_their_last_bytes)
{
    const struct {
        struct code code;
        enum call_kind kind;
    } cases[] = {
        {ASSEMBLE("call 1b"), CALL_DIRECT},
        {ASSEMBLE("call *64(%%rip)"), CALL_DIRECT},
        {ASSEMBLE("call *%%rax"), CALL_INDIRECT},
        {ASSEMBLE("call *%%r12"), CALL_INDIRECT},
        {ASSEMBLE("call *(%%rsp)"), CALL_INDIRECT},
        {ASSEMBLE("call *8(%%rbx)"), CALL_INDIRECT},
        {ASSEMBLE("call *4096(%%rbx)"), CALL_INDIRECT},
        {ASSEMBLE("call *4096(,%%rax,8)"), CALL_INDIRECT},
        {ASSEMBLE("jmp *%%rax"), CALL_NONE},
        {ASSEMBLE("call *%%rax; ret"), CALL_NONE},
    };
    for (size_t at = 0; at < ARRAY_COUNT(cases); at++)
        cr_expect_eq(kind_of(cases[at].code), cases[at].kind, "case %zu", at);
}

Test(x86_64, a_prologue_gives_the_size_of_its_frame)
{
    enum {
        SAVED = 24 /* the return address and two registers */
    };
    const struct {
        struct code code;
        bool in_call;
        uint64_t size;
    } cases[] = {
        {ASSEMBLE("sub $40, %%rsp"), true, SAVED + 40},
        {ASSEMBLE("add $-128, %%rsp"), false, SAVED + 128},
        {ASSEMBLE("sub $600, %%rsp"), true, SAVED + 600},
        {ASSEMBLE("sub $4096, %%rsp; orq $0, (%%rsp); sub $8, %%rsp"), true, SAVED + 4096 + 8},
        {ASSEMBLE("push %%rax"), true, SAVED + 8},
    };
    for (size_t at = 0; at < ARRAY_COUNT(cases); at++) {
        struct code code = cases[at].code;
        cr_expect_eq(arch_host()->frames->frame_size(code.start, (size_t)(code.end - code.start),
                                                     SAVED, cases[at].in_call),
                     cases[at].size, "case %zu", at);
    }
}
