/* Functions that call their first argument, from a frame like one that a JIT compiler makes. */
#pragma once

/* stp x29, x30, [sp, #-16]!; mov x29, sp */
#define JIT_PROLOGUE "\xfd\x7b\xbf\xa9\xfd\x03\x00\x91"
/* blr x0; mov sp, x29; ldp x29, x30, [sp], #16; ret */
#define JIT_CALL_AND_RETURN "\x00\x00\x3f\xd6\xbf\x03\x00\x91\xfd\x7b\xc1\xa8\xc0\x03\x5f\xd6"

/* str x19, [sp, #-16]!, and the same for x20 and x21 */
static const char like_yjit[] =
    JIT_PROLOGUE "\xf3\x0f\x1f\xf8\xf4\x0f\x1f\xf8\xf5\x0f\x1f\xf8" JIT_CALL_AND_RETURN;
/* sub sp, sp, #96 */
static const char like_zjit[] = JIT_PROLOGUE "\xff\x83\x01\xd1" JIT_CALL_AND_RETURN;
