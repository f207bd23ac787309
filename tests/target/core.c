/* The reader of cores, on a tiny made-up one that is cut and changed at every byte. */
#include "fuzz/core.h"
#include "rbsample/base/file.h"
#include "support/support.h"

#include <fcntl.h>

static uint8_t *read_seed(const char *name, size_t *size)
{
    SCOPED_FD int fd =
        open(test_format("%s/tests/fuzz/corpus/core/%s", SOURCE_DIR, name), O_RDONLY | O_CLOEXEC);
    cr_assert_geq(fd, 0);
    return test_keep(file_read_all(fd, SIZE_MAX / 2, size));
}

Test(core, survives_any_cut_and_any_changed_byte)
{
    for (const char *const *name = ARGS("two-threads", "no-notes"); *name; name++) {
        size_t size;
        uint8_t *bytes = read_seed(*name, &size);
        size_t threads = fuzz_core_read(bytes, size);
        cr_expect_eq(threads, **name == 't' ? 2 : 0);
        for (size_t at = 0; at < size; at++) {
            cr_expect_leq(fuzz_core_read(bytes, at), threads);
            bytes[at] ^= 0xff;
            fuzz_core_read(bytes, size);
            bytes[at] ^= 0xff;
        }
    }
}
