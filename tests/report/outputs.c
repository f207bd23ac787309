/* What an output may not do: show more people the profile, or act on the names in it. */
#include "report/report_test.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    STRANGER = 4242
};

/* Gives the status of a report that replaced such a file. */
static struct stat replace(const char *name, mode_t mode, uid_t owner)
{
    const char *path = test_file_write(name, "old");
    cr_assert_eq(chmod(path, mode), 0);
    cr_assert_eq(chown(path, owner, owner), 0);
    umask(022);
    REPORT("-o", name);
    expect_contains(test_file_read(name), "Shop#total");
    struct stat status;
    cr_assert_eq(stat(path, &status), 0);
    status.st_mode &= ALLPERMS;
    return status;
}

Test(outputs, a_replaced_file_keeps_its_mode)
{
    cr_expect_eq(replace("private.txt", 0600, (uid_t)-1).st_mode, 0600);
    cr_expect_eq(replace("shared.txt", 0664, (uid_t)-1).st_mode, 0664);
}

Test(outputs, root_keeps_the_owner_unless_anyone_could_have_put_the_file_there)
{
    if (geteuid() != 0)
        test_skip("only root can give a file away");
    cr_assert_eq(mkdir(test_path("folder"), 0755), 0);
    struct stat kept = replace("folder/a.txt", 0640, STRANGER);
    cr_expect(kept.st_uid == STRANGER && kept.st_gid == STRANGER);
    cr_expect_eq(kept.st_mode, 0640);

    cr_assert_eq(chmod(test_path("folder"), 01777), 0);
    struct stat planted = replace("folder/b.txt", 0660, STRANGER);
    cr_expect(planted.st_uid == 0 && planted.st_gid != STRANGER);
    cr_expect_eq(planted.st_mode, 0640);
}

/* The name goes into the recording as it is, as earlier releases wrote it. */
static void expect_shown(const char *format, const char *name, const char *shown)
{
    struct draft draft = draft_open("a.rbsample", SAMPLE_START);
    stack_id stack = draft_call(&draft, 0, name, "a.rb", 1);
    draft_spans(&draft, 1, (struct profile_span){.stack = stack, .cpu = MILLISECOND});
    const char *path = draft_finish(&draft);
    expect_contains(command_output(ARGS(RBSAMPLE, "report", path, "-f", format, "--by", "method")),
                    shown);
}

Test(outputs, invisible_characters_are_shown_as_escapes)
{
    expect_shown("text", "a\u202E-\u202C \u2066-\u2069 \u200B \uFEFF \U000E0041 a\u200Dz",
                 "a\\u{202E}-\\u{202C} \\u{2066}-\\u{2069} \\u{200B} \\u{FEFF} \\u{E0041} "
                 "a\\u{200D}z");
    const char *spelling = "\u0645\u06CC\u200C\u0631\u0648\u0645 \u2764\uFE0F\u200D\U0001F525";
    expect_shown("text", spelling, spelling);
}

Test(outputs, addresses_and_references_are_code_in_markdown)
{
    expect_shown("markdown", "GET https://example.test/a_b #1 @name www.example.test GH-2 :tada:",
                 "GET `https://example.test/a_b` `#1` `@name` `www.example.test` `GH-2` `:tada:` ");
    expect_shown("markdown", "`@a`|#1\\ A::B::C#d", " \\``@a`\\`\\|`#1`\\\\ A::B::C#d ");
}
