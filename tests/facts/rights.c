/* What a target can make rbsample open. Every "secret" here is a dummy that the test has made. */
#include "rbsample/base/text.h"
#include "support/harness.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUDO "env", "SUDO_UID=65534", "SUDO_GID=65534", "SUDO_USER=nobody"
#define SERVICE_WITH(capabilities)                                                    \
    ARGS("setpriv", "--reuid=61002", "--regid=61002", "--clear-groups", "--inh-caps", \
         capabilities, "--ambient-caps", capabilities, copy_within_reach(RBSAMPLE))

static void shell(const char *script)
{
    command_output(ARGS("sh", "-ec", script));
}

static void require_namespaces(void)
{
    require_root();
    if (command_run(ARGS("unshare", "--mount", "true")).status != 0)
        test_skip("this test makes mounts of its own, which takes CAP_SYS_ADMIN");
}

static struct child *start_ruby(const char *const *launcher, const char *fixture,
                                const char *const *args)
{
    const char *const *ruby =
        ARGS(test_ruby("system"), "--disable-gems", copy_within_reach(fixture));
    struct child *child = child_start(args_join(args_join(launcher, ruby), args));
    child_wait_line(child, "ready");
    return child;
}

/* Whether app.rbsample has every file that this run of naming.rb has on its command line. */
static bool has_named_files(const struct child *target)
{
    const char *table = command_run(ARGS(RBSAMPLE, "report", "app.rbsample", "--by", "file")).out;
    char *words = test_format("%s", strstr(target->command, "naming.rb ") + strlen("naming.rb "));
    for (const char *path; (path = strsep(&words, " "));) {
        if (!strstr(table, text_base_name(path)))
            return false;
    }
    return true;
}

/* The profile, and then the warnings. */
static const char *embedded(const char *const *rbsample, const struct child *target)
{
    shell("rm -f app.json app.rbsample");
    struct child *recorder = child_start(args_join(
        rbsample, ARGS("record", "-q", "--source", "-p", target->pid_text, "-o", "app.json")));
    WAIT_UNTIL(!child_is_alive(recorder) || has_named_files(target));
    const char *warnings = run_stop(recorder).outcome.err;
    return test_format("%s%s", test_file_read("app.json"), warnings);
}

/* It runs as nobody, who is also in group 61000. Each file holds a word that tells who may read it.
 */
static struct child *start_naming_files(void)
{
    require_root();
    shell("chmod 777 .; umask 022; mkdir -m 700 private; echo in_private_folder >private/a.rb;"
          "echo for_everyone >public.rb; umask 077; echo for_root >root.rb; ln -s root.rb link.rb;"
          "echo for_target >own.rb; chown 65534 own.rb; echo for_service >service.rb;"
          "chown 61002 service.rb; echo for_group >group.rb; chgrp 61000 group.rb; chmod 640 "
          "group.rb");
    return start_ruby(ARGS("setpriv", "--reuid=65534", "--regid=65534", "--groups=61000"),
                      FIXTURE("naming.rb"),
                      ARGS(test_path("private/a.rb"), "public.rb", "root.rb", "link.rb", "own.rb",
                           "group.rb", "service.rb"));
}

static void expect_no_secret(const char *text)
{
    for (const char *const *word = ARGS("in_private_folder", "for_root", "for_service"); *word;
         word++)
        cr_expect_null(strstr(text, *word), "%s was given out", *word);
    cr_expect_not_null(strstr(text, "for_everyone"));
    cr_expect_not_null(strstr(text, "is withheld"));
    cr_expect_not_null(strstr(text, "--source-root"));
}

Test(rights, source_is_read_as_the_target)
{
    const struct child *target = start_naming_files();
    const char *const *readers[] = {ARGS(RBSAMPLE),
                                    SERVICE_WITH("+sys_ptrace,+dac_read_search,+setuid,+setgid")};
    for (size_t i = 0; i < ARRAY_COUNT(readers); i++) {
        const char *text = embedded(readers[i], target);
        expect_no_secret(text);
        cr_expect(strstr(text, "for_target") && strstr(text, "for_group"));
        struct stat status;
        cr_assert_eq(stat(test_path("app.json"), &status), 0);
        cr_expect_eq(status.st_uid, i == 0 ? 0 : 61002);
        cr_expect_eq(status.st_gid, status.st_uid);
    }
}

Test(rights, unable_to_become_the_target_it_reads_only_public_files)
{
    const struct child *target = start_naming_files();
    expect_no_secret(embedded(SERVICE_WITH("+sys_ptrace,+dac_read_search"), target));
    expect_no_secret(embedded(ARGS("setpriv", "--bounding-set=-setuid,-setgid", RBSAMPLE), target));
}

static const char *all_output(const char *const *args)
{
    struct outcome outcome = child_succeed(child_start(args));
    return test_format("%s%s", outcome.out, outcome.err);
}

Test(rights, root_lends_a_recording_no_privilege)
{
    embedded(ARGS(RBSAMPLE), start_naming_files());
    expect_no_secret(all_output(ARGS(RBSAMPLE, "annotate", "app.rbsample", "--limit", "99")));
    expect_no_secret(
        all_output(ARGS(RBSAMPLE, "report", "app.rbsample", "-f", "firefox", "--source")));
    const char *under_sudo =
        all_output(ARGS(SUDO, RBSAMPLE, "annotate", "app.rbsample", "--limit", "99"));
    expect_no_secret(under_sudo);
    expect_contains(under_sudo, "for_target");
    expect_contains(
        all_output(ARGS(RBSAMPLE, "annotate", "app.rbsample", "a.rb", "--source-root", "private")),
        "in_private_folder");

    struct child *viewer = child_start(ARGS(RBSAMPLE, "view", "app.rbsample", "--no-browser"));
    const char *url = child_wait_line(viewer, "Flame graph:");
    const char *served =
        command_output(ARGS("sh", "-c", "curl -fsS --noproxy '*' \"$0\"profile.json.gz | gunzip",
                            url + strspn(url, " ")));
    expect_no_secret(test_format("%s%s", served, test_file_read(viewer->err_path)));
}

/* The link is absolute, so it would lead to the host's file if it were followed from our root. */
static const char *const *in_container(void)
{
    require_namespaces();
    shell("mkdir app; echo of_the_host | tee app/a.rb >app/b.rb");
    const char *script = "mount -t tmpfs none app; echo of_the_container >app/a.rb; "
                         "echo behind_a_link >app/b.rb;"
                         "ln -s \"$PWD/app/b.rb\" app/link.rb; exec \"$@\"";
    return args_join(NO_OPTIONS, ARGS("unshare", "--mount", "sh", "-ec", script, "sh"));
}

static void expect_the_containers_files(const char *text)
{
    cr_expect(strstr(text, "of_the_container") && strstr(text, "behind_a_link"));
    cr_expect_null(strstr(text, "of_the_host"));
}

static struct child *start_container(void)
{
    return start_ruby(in_container(), FIXTURE("naming.rb"),
                      ARGS(test_path("app/a.rb"), test_path("app/link.rb")));
}

Test(rights, links_stay_in_a_container_without_openat2)
{
    const struct child *target = start_container();
    expect_the_containers_files(
        embedded(ARGS(test_ruby("system"), FIXTURE("no_openat2.rb"), RBSAMPLE), target));
}

Test(rights, a_container_that_has_exited_keeps_its_source)
{
    struct child *target = start_container();
    struct child *recorder =
        child_start(ARGS(RBSAMPLE, "record", "--source", "-p", target->pid_text, "-o", "app.json"));
    WAIT_UNTIL(has_named_files(target));
    child_finish(target);
    child_succeed(recorder);
    expect_the_containers_files(test_file_read("app.json"));
}

/* The library's debug link names own/library.debug, which `script` makes. */
static bool names_hidden_function(const char *script, const char *const *leased)
{
    shell(test_format("rm -f own/library.debug; %s", script));
    struct child *target =
        start_ruby(as_ordinary_user(NO_OPTIONS), FIXTURE("own_library.rb"), leased);
    nanoseconds start = clock_now();
    struct child *recorder = run_start(target->pid_text, NO_OPTIONS);
    run_wait_for(recorder, NO_OPTIONS, ";hidden_function;|;library.so\\+0x", 0);
    struct run run = run_stop(recorder);
    /* A wait for the lease would take 45 s. */
    cr_expect_lt(clock_now() - start, 30 * SECOND);
    kill(target->pid, SIGKILL);
    child_finish(target);
    return strstr(run_report(run, "collapsed", NO_OPTIONS), "hidden_function") != NULL;
}

static void build_library(void)
{
    require_root();
    test_file_write(
        "library.c",
        "static void hidden_function(void) { for (volatile int i = 0; i < 1000000; i++); }\n"
        "void spin(void) { hidden_function(); }\n");
    shell("umask 022; mkdir own; mkdir -m 700 private; cc -g -shared -fPIC library.c -o "
          "own/library.so;"
          "objcopy --only-keep-debug own/library.so private/library.debug; strip own/library.so;"
          "objcopy --add-gnu-debuglink=private/library.debug own/library.so");
}

Test(rights, a_debug_link_is_followed_as_the_target)
{
    build_library();
    cr_expect(
        names_hidden_function("install -m 400 -o 65534 private/library.debug own", NO_OPTIONS));
    cr_expect_not(names_hidden_function("ln -s ../private/library.debug own", NO_OPTIONS));
}

Test(rights, a_debug_link_cannot_stall_the_recording)
{
    build_library();
    cr_expect_not(names_hidden_function("mkfifo own/library.debug", NO_OPTIONS));
    cr_expect_not(names_hidden_function("ln -s /dev/zero own/library.debug", NO_OPTIONS));
    cr_expect_not(names_hidden_function("ln -s library.debug own/library.debug", NO_OPTIONS));
    cr_expect_not(names_hidden_function("objcopy -R .note.gnu.build-id private/library.debug "
                                        "own/library.debug; truncate -s 100G own/library.debug",
                                        NO_OPTIONS));
    cr_expect_not(names_hidden_function("install -o 65534 /dev/null own/library.debug",
                                        ARGS("own/library.debug")));
}

/* The symbols are still there, at the start of a table that now claims to be 240 MB. */
Test(rights, an_oversized_section_is_not_read)
{
    build_library();
    test_file_write(
        "inflate.rb",
        "bytes = File.binread('private/library.debug')\n"
        "headers = Array.new(bytes.unpack1('@60S')) { |i| bytes.unpack1('@40Q') + 64 * i }\n"
        "symbols = headers.find { |at| bytes[at + 4, 4].unpack1('L') == 2 }\n"
        "start, size = bytes[symbols + 24, 16].unpack('QQ')\n"
        "bytes[symbols + 24, 16] = [bytes.size, 240_000_000].pack('QQ')\n"
        "File.binwrite('own/library.debug', bytes + bytes[start, size])\n"
        "File.truncate('own/library.debug', 250_000_000)\n");
    cr_expect_not(names_hidden_function(
        test_format("umask 022; %s inflate.rb", test_ruby("system")), NO_OPTIONS));
}

/* systemd's NSS module reads these records, which are mounted where only this command sees them. */
Test(rights, sudo_keeps_the_groups_and_home_of_a_user_from_nss)
{
    require_namespaces();
    const char *script = "echo 'passwd: files systemd\ngroup: files systemd' >nsswitch.conf;"
                         "mount --bind nsswitch.conf /etc/nsswitch.conf; mount -t tmpfs none /run; "
                         "mkdir /run/userdb;"
                         "(cd /run/userdb; echo '{}' >remote:crew.membership;"
                         "echo "
                         "'{\"userName\":\"remote\",\"uid\":59001,\"gid\":59001,\"homeDirectory\":"
                         "\"/home/far\"}' >remote.user;"
                         "echo '{\"groupName\":\"crew\",\"gid\":59002}' >crew.group;"
                         "ln -s remote.user 59001.user; ln -s crew.group 59002.group); exec \"$@\"";
    const char *const *with_nss = ARGS("unshare", "--mount", "sh", "-ec", script, "sh");
    if (!strstr(command_run(args_join(with_nss, ARGS("id", "-G", "remote"))).out, "59002"))
        test_skip("this test needs libnss-systemd");
    const char *const *sudo = ARGS("env", "SUDO_UID=59001", "SUDO_GID=59001", "SUDO_USER=remote");
    cr_expect_str_eq(
        command_output(args_join(args_join(with_nss, sudo), ARGS(RBSAMPLE, "record", "--", "sh",
                                                                 "-c", "echo $HOME $(id -G)"))),
        "/home/far 59001 59002\n");
}
