/* Floats, Strings and Symbols, written as `inspect` writes them in a UTF-8 locale. */
#pragma once

#include "rbsample/ruby/values.h"

#include <stdio.h>

void literal_write_float(FILE *out, double real);
/* At most `limit` bytes of it, less any secret that it names. */
void literal_write_string(FILE *out, const struct ruby_text *text, size_t limit);
void literal_write_symbol(FILE *out, const struct ruby_text *name);
/* Whether a Hash shows this Symbol as `name: `, from Ruby 3.4, without quotes. */
bool literal_is_plain_key(const struct ruby_text *name);
