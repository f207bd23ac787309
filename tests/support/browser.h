/* Running a script of tests in Chromium and in Firefox. It gets its browser from browser.js. */
#pragma once

#include "support/rubies.h"

#define TEST_IN_ONE_BROWSER(suite, drive, id, browser) \
    Test(suite, works_in_##id)                         \
    {                                                  \
        drive(browser);                                \
    }

/* Defines a test that calls `drive` for each. The sanitizers would learn nothing from the second.
 */
#define TEST_IN_BROWSERS(suite, drive)                      \
    TEST_IN_ONE_BROWSER(suite, drive, chromium, "chromium") \
    FULL_RUN_ONLY(TEST_IN_ONE_BROWSER(suite, drive, firefox, "firefox-esr"))

/* `script` is within tests/. It must pass exactly this many tests. */
void browser_run(const char *browser, const char *script, const char *const *args, int passes);
