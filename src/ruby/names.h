/* What attaching needs of names.c. Its readers of names are declared in object.h. */
#pragma once

#include "object.h"

/* Whether this is the Array of all Encodings, by whose indexes Strings say which they are in. */
bool ruby_is_encoding_list(struct ruby_vm *vm, ruby_value list);
