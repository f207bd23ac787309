/* How much memory `heap` may take, given copies of the files in /proc and /sys. */
#include "rbsample/host/headroom.h"
#include "support/support.h"

static void lay_out(const char *memberships, const char *folder)
{
    command_output(ARGS("mkdir", "-p", "proc/self", folder));
    test_file_write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    8000 kB\n");
    test_file_write("proc/self/cgroup", memberships);
}

static void expect_room(uint64_t bytes, const char *holder)
{
    struct headroom room = headroom_find(test_folder());
    cr_expect_eq(room.bytes, bytes);
    cr_expect_str_eq(room.holder, holder);
}

Test(headroom, is_the_least_of_the_machine_and_every_cgroup_above)
{
    lay_out("0::/pod/app\n", "sys/fs/cgroup/pod/app");
    test_file_write("sys/fs/cgroup/pod/app/memory.max", "max\n");
    expect_room(8000 * 1024, "this machine");
    test_file_write("sys/fs/cgroup/pod/memory.max", "5000\n");
    test_file_write("sys/fs/cgroup/pod/memory.current", "4000\n");
    test_file_write("sys/fs/cgroup/pod/memory.stat", "anon 3500\ninactive_file 300\n");
    expect_room(1300, "the cgroup /pod");
    test_file_write("sys/fs/cgroup/pod/app/memory.high", "3000\n");
    test_file_write("sys/fs/cgroup/pod/app/memory.current", "3100\n");
    expect_room(0, "the cgroup /pod/app");
}

Test(headroom, is_that_of_a_container_that_sees_only_its_own_cgroup)
{
    lay_out("4:memory:/docker/abc\n1:cpu:/\n", "sys/fs/cgroup/memory");
    test_file_write("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n");
    test_file_write("sys/fs/cgroup/memory/memory.usage_in_bytes", "1000\n");
    expect_room(6000, "the cgroup /");
}
