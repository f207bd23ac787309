/* The tree of required files, on a made-up boot. */
#include "report/report_test.h"

#define RUBYGEMS "<internal:/usr/lib/ruby/kernel_require.rb>"

static stack_id spend(struct draft *draft, stack_id caller, const char *name, const char *path,
                      unsigned milliseconds)
{
    stack_id stack = draft_call(draft, caller, name, path, 1);
    draft_spans(draft, milliseconds, (struct profile_span){.stack = stack});
    return stack;
}

Test(requires, form_a_tree_with_own_and_total_time)
{
    struct draft draft = draft_open("boot.rbsample", SAMPLE_START);
    stack_id at = spend(&draft, 0, "<main>", "/usr/bin/shop", 5);
    at = spend(&draft, at, "Kernel#load", RUBYGEMS, 0);
    at = spend(&draft, at, "<top (required)>", "/gems/shop-1.0/exe/shop", 50);
    /* One line loads one file, so the time before its first frame is that file's. */
    at = spend(&draft, at, "Kernel#require", RUBYGEMS, 10);
    at = spend(&draft, at, "<top (required)>", "/app/boot.rb", 20);
    at = spend(&draft, at, "block in <top (required)>", "/app/boot.rb", 0);
    at = spend(&draft, at, "Kernel#require", RUBYGEMS, 15);
    spend(&draft, at, "<top (required)>", "/app/small.rb", 40);
    spend(&draft, at, "<main>", "/app/cached.rb", 100);
    const char *path = draft_finish(&draft);

    const char *tree = "Wall time in loading files (185 ms)\n"
                       "     own   total  file\n"
                       "   30 ms  185 ms  /app/boot.rb\n"
                       "  100 ms  100 ms    /app/cached.rb\n"
                       "   40 ms   40 ms    /app/small.rb\n"
                       "   15 ms   15 ms    (finding and compiling files)\n";
    cr_expect_str_eq(command_output(ARGS(RBSAMPLE, "report", path, "--by", "require")), tree);
    expect_contains(command_output(ARGS(RBSAMPLE, "report", path)), tree);
    expect_contains(
        command_output(ARGS(RBSAMPLE, "report", path, "--by", "require", "--limit", "1")),
        "by themselves\n  54.1%   100 ms  /app/cached.rb\n");
    json_t *table =
        json_parse(command_output(ARGS(RBSAMPLE, "report", path, "--by", "require", "-f", "json")));
    cr_expect_str_eq(json_text_at(table, "rows/0/name"), "/app/cached.rb");
    cr_expect_eq(json_number_at(table, "tree/2/depth"), 1);
}
