/* Functions that call their first argument, from a frame like one that a JIT compiler makes. */
#pragma once

/* push r13, r12, rbx; call *rdi; pop them; ret */
static const char like_yjit[] = "\x41\x55\x41\x54\x53\xff\xd7\x5b\x41\x5c\x41\x5d\xc3";
/* push rbp; mov rbp, rsp; sub rsp, 64; call *rdi; leave; ret */
static const char like_zjit[] = "\x55\x48\x89\xe5\x48\x83\xec\x40\xff\xd7\xc9\xc3";
