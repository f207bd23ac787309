/* The guests themselves. */
#include "guest/guest.h"

Test(guest, gives_back_what_a_job_did)
{
    struct guest guest = {.kernel = "6.1-amd64", .root = "debian-12-amd64"};
    const char *console = guest_run(guest, "uname -r\n"
                                           "ls /sys/class/net >devices\n"
                                           "step version as app rbsample --version\n"
                                           "step failing as app sh -c 'id -un >&2; exit 3'");
    expect_contains(console, "6.1.");
    cr_expect_str_eq(test_file_read("devices"), "lo\n");
    expect_contains(guest_step_succeeded("version").out, RBSAMPLE_VERSION);
    cr_expect_eq(guest_step("failing").status, 3);
    cr_expect_str_eq(guest_step("failing").err, "app\n");
}
