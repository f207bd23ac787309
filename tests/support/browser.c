/* Running Node's test runner on a script that drives a browser. */
#include "support/browser.h"

void browser_run(const char *browser, const char *script, const char *const *args, int passes)
{
    const char *const *node =
        ARGS("env", test_format("NODE_PATH=%s", test_cached("tools/lib/node_modules")),
             test_format("BROWSER=%s", test_tool(browser)), test_format("TMPDIR=%s", test_folder()),
             test_tool("node"), "--test-reporter=tap", test_format(SOURCE_DIR "/tests/%s", script));
    struct child *driver = child_start(args_join(node, args));
    /* On a loaded machine, a browser needs longer than other commands are given. */
    for (nanoseconds end = clock_now() + 240 * SECOND; child_is_alive(driver) && clock_now() < end;)
        clock_sleep_until(clock_now() + 25 * MILLISECOND);
    struct outcome outcome = child_finish(driver);
    cr_expect_eq(outcome.status, 0, "%s%s", outcome.out, outcome.err);
    cr_expect(strstr(outcome.out, test_format("# pass %d\n", passes)), "not %d passes", passes);
}
