/* Which waits are idle, and which code is the application's. */
#include "rbsample/profile/idle.h"
#include "support/child.h"

/* Frames are from the outermost. One that starts with "+" is the application's. */
static bool is_idle(enum thread_state state, bool is_main, const char *const *frames)
{
    struct idle_evidence evidence = {0};
    for (; *frames; frames++) {
        bool is_own = **frames == '+';
        idle_evidence_add(&evidence, idle_clue_of(FUNC_RUBY, *frames + is_own,
                                                  is_own ? "/app/a.rb" : "/gems/x-1.0/lib/x.rb"));
    }
    return idle_evidence_holds(evidence, state, is_main);
}

#define POOL "block in Puma::ThreadPool#spawn_thread"

Test(idle, are_threads_that_wait_for_work)
{
    cr_expect(is_idle(STATE_WAIT, false, ARGS(POOL, "Thread::ConditionVariable#wait")));
    cr_expect(is_idle(STATE_IO, true, ARGS("+<main>", "Puma::Cluster#run", "IO.select")));
    cr_expect(is_idle(STATE_IO, false, ARGS("Sidekiq::Processor#run", "Redis#brpop", "IO#wait")));
    cr_expect(is_idle(STATE_SLEEP, false, ARGS("block in Reaper.spawn", "Kernel#sleep")));
    cr_expect(
        is_idle(STATE_WAIT, false, ARGS("+block in <main>", "+Pool#work", "Thread::Queue#pop")));
    cr_expect(is_idle(STATE_WAIT, true, ARGS("+<main>", "Array#each", "Thread#join")));
    cr_expect(is_idle(STATE_SLEEP, false, ARGS("+block in <main>", "Kernel#sleep")));
}

Test(idle, are_not_threads_that_wait_in_their_work)
{
    cr_expect_not(is_idle(STATE_WAIT, false,
                          ARGS(POOL, "Puma::Request#handle_request", "Thread::Queue#pop")));
    cr_expect_not(is_idle(STATE_SLEEP, true, ARGS("Puma::Single#run", "+<main>", "Kernel#sleep")));
    cr_expect_not(is_idle(STATE_WAIT, false, ARGS("+Pool#work", "+Job#run", "Thread::Queue#pop")));
    cr_expect_not(is_idle(STATE_SLEEP, false, ARGS("+Client#back_off", "Kernel#sleep")));
    cr_expect_not(is_idle(STATE_IO, false, ARGS("block in Fetcher#get", "IO#wait_readable")));
    cr_expect_not(is_idle(STATE_SLEEP, true, ARGS("+<main>", "Kernel#sleep")));
    cr_expect_not(is_idle(STATE_IO, true, ARGS("+<main>", "IO#read")));
    cr_expect_not(is_idle(STATE_LOCK, false, ARGS(POOL, "Thread::Mutex#synchronize")));
    cr_expect_not(is_idle(STATE_GVL_WAIT, false, ARGS(POOL, "Thread::ConditionVariable#wait")));
}

Test(application, is_what_its_authors_can_change)
{
    for (const char *const *path = ARGS("/app/app/models/a.rb", "/app/bin/import", "-e"); *path;
         path++)
        cr_expect(code_is_application(*path), "%s", *path);
    for (const char *const *path =
             ARGS("/app/bin/rails", "/usr/bin/puma", "/app/vendor/bundle/gems/x-1.0/lib/x.rb",
                  "/usr/lib/ruby/3.1.0/set.rb", "<internal:kernel>", "(eval)", "");
         *path; path++)
        cr_expect_not(code_is_application(*path), "%s", *path);
}
