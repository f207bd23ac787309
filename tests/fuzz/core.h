/* The libFuzzer target for core files. The suite replays its corpus. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Opens the bytes as a core and reads all that it claims to hold. Gives how many threads it has. */
size_t fuzz_core_read(const uint8_t *data, size_t size);
