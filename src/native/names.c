/* Naming native functions: by the demangled symbol, or else by library and offset. */
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"
#include "unwinder.h"

#include <inttypes.h>
#include <setjmp.h>

/* Keeps out libiberty.h, which declares an xcalloc and an xasprintf of its own. */
#define LIBIBERTY_H
#include <libiberty/ansidecl.h>
#include <libiberty/demangle.h>

enum {
    /* The demanglers recurse, and take stack in proportion to their input. */
    MANGLED_LIMIT = 1024
};

struct demangled {
    char text[TEXT_NAME_LIMIT + 1]; /* one byte too many, so that cleaning marks it as cut */
    size_t length;
    jmp_buf full;
};

/* A short symbol can demangle to a huge name, and only a jump can stop the demangler. */
static void append(const char *piece, size_t length, void *argument)
{
    struct demangled *out = argument;
    size_t room = sizeof out->text - out->length;
    size_t taken = length < room ? length : room;
    memcpy(out->text + out->length, piece, taken);
    out->length += taken;
    if (taken < length)
        longjmp(out->full, 1);
}

static bool demangle(const char *symbol, struct demangled *out)
{
    if (setjmp(out->full))
        return true;
    /* Rust's older scheme is also valid C++, so it goes first. */
    out->length = 0;
    if (rust_demangle_callback(symbol, DMGL_NO_OPTS, append, out))
        return true;
    out->length = 0;
    return cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI, append, out) != 0;
}

static char *name_from_symbol(const char *raw)
{
    /* .symtab spells out versions, as in memcpy@@GLIBC_2.14. */
    SCOPED_FREE char *symbol = xstrndup(raw, 1 + strcspn(raw + 1, "@"));
    struct demangled out;
    if (strlen(symbol) <= MANGLED_LIMIT && demangle(symbol, &out))
        return text_clean_name(out.text, out.length);
    return text_clean_name(symbol, strlen(symbol));
}

static char *name_of(struct native_unwinder *unwinder, struct native_function *function)
{
    struct elf_library *library = function->library;
    if (!library)
        return xstrdup("(JIT code)");
    struct elf_image *image = elf_space_image(unwinder->space, library);
    uint64_t address = function->start - (image ? library->bias : library->start);
    struct elf_symbol symbol;
    function->has_symbol = image && elf_image_symbol_at(image, address, &symbol);
    /* The unwind entry of glibc's signal trampoline starts one byte before its symbol. */
    if (image && !function->has_symbol && function->size > 1)
        function->has_symbol = elf_image_symbol_at(image, address + 1, &symbol);
    if (function->has_symbol)
        return name_from_symbol(symbol.name);
    SCOPED_FREE char *place = xasprintf("%s+0x%" PRIx64, text_base_name(library->path), address);
    return text_clean_name(place, strlen(place));
}

const char *native_function_name(struct native_unwinder *unwinder, struct native_function *function)
{
    if (!function->name) {
        SCOPED_FREE char *name = name_of(unwinder, function);
        function->name = strings_keep(&unwinder->names, name);
    }
    return function->name;
}
