/* Times and sizes as users write them. */
#pragma once

#include "rbsample/base/clock.h"

#include <stdbool.h>

/* "500ms", "30s", "5m", "2h" or plain seconds. */
bool amount_parse_duration(const char *text, nanoseconds *duration);
/* "64K", "500M", "2G" or plain bytes. */
bool amount_parse_size(const char *text, uint64_t *size);
/* A size for a message, exactly: "4G" or "1000 bytes". The caller frees it. */
char *amount_format_size(uint64_t size);
