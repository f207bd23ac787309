/* The places where threads wait for work. */
#include "rbsample/profile/idle.h"
#include "rbsample/base/text.h"

#include <string.h>

enum {
    /* A worker's own loop is one method. A wait below more is part of the work. */
    MOST_LOOP_METHODS = 1
};

enum clue {
    CLUE_NONE,  /* native code, which leaves the wait as it was */
    CLUE_OTHER, /* any other method */
    CLUE_WORK,
    CLUE_LOOP,
    CLUE_OWN_METHOD,
    CLUE_OWN_BLOCK, /* or top-level code */
    CLUE_TAKE,      /* from here on, they are waits */
    CLUE_ACCEPT,
    CLUE_JOIN,
    CLUE_SELECT,
    CLUE_SLEEP,
};

static const char *const work[] = {
    "ActionController::Metal#dispatch",
    "ActiveJob::Execution#perform_now",
    "ActiveRecord::ConnectionAdapters::ConnectionPool#acquire_connection",
    "ConnectionPool::TimedStack#pop",
    "Minitest::Test#run",
    "Puma::Request#handle_request",
    "Puma::Response#handle_request",
    "Puma::Server#handle_request",
    "RSpec::Core::Example#run",
    "Rails::Engine#call",
    "Sidekiq::Processor#process",
    "Unicorn::HttpServer#process_client",
    "WEBrick::HTTPServer#service",
    NULL,
};

/* These and the waits are matched as beginnings. */
static const char *const loops[] = {
    "Puma::",
    "Unicorn::HttpServer#",
    "WEBrick::GenericServer#start",
    "Sidekiq::CLI#run",
    "Sidekiq::Launcher#",
    "Sidekiq::Processor#run",
    "Sidekiq::Scheduled::Poller#",
    "SolidQueue::Processes::",
    "SolidQueue::Supervisor#",
    "GoodJob::Notifier#",
    "Delayed::Worker#start",
    "Resque::Worker#work",
    "Listen::",
    NULL,
};

static const char *const takes[] = {
    "Thread::Queue#pop",
    "Thread::SizedQueue#pop",
    "Thread::ConditionVariable#wait",
    "Ractor.receive",
    "Ractor#receive",
    "Ractor::Port#receive",
    NULL,
};
static const char *const accepts[] = {"TCPServer#accept", "UNIXServer#accept",  "Socket#accept",
                                      "Socket#__accept",  "Socket.accept_loop", NULL};
static const char *const joins[] = {"Thread#join", "Thread#value", NULL};
static const char *const selects[] = {"IO.select", "Kernel#select", "Kernel.select",
                                      "NIO::Selector#select", NULL};
static const char *const sleeps[] = {"Kernel#sleep", "Kernel.sleep", NULL};

static bool is_among(const char *name, const char *const *names, bool whole)
{
    while (*names && !(whole ? strcmp(name, *names) == 0 : text_starts_with(name, *names)))
        names++;
    return *names != NULL;
}

idle_clue idle_clue_of(enum func_kind kind, const char *name, const char *path)
{
    /* A ConditionVariable sleeps through its Mutex. */
    if ((kind != FUNC_RUBY && kind != FUNC_CFUNC) || strcmp(name, "Thread::Mutex#sleep") == 0)
        return CLUE_NONE;
    if (is_among(name, work, true))
        return CLUE_WORK;
    const char *in = strstr(name, " in ");
    if (kind == FUNC_RUBY && code_is_application(path))
        return in || *name == '<' ? CLUE_OWN_BLOCK : CLUE_OWN_METHOD;
    if (is_among(in ? in + strlen(" in ") : name, loops, false))
        return CLUE_LOOP;
    return is_among(name, takes, false)     ? CLUE_TAKE
           : is_among(name, accepts, false) ? CLUE_ACCEPT
           : is_among(name, joins, false)   ? CLUE_JOIN
           : is_among(name, selects, false) ? CLUE_SELECT
           : is_among(name, sleeps, false)  ? CLUE_SLEEP
                                            : CLUE_OTHER;
}

void idle_evidence_add(struct idle_evidence *evidence, idle_clue clue)
{
    bool is_own = clue == CLUE_OWN_METHOD || clue == CLUE_OWN_BLOCK;
    evidence->is_at_work |= clue == CLUE_WORK;
    evidence->is_in_loop = clue == CLUE_LOOP || (evidence->is_in_loop && !is_own);
    evidence->has_application |= is_own;
    if (clue == CLUE_OWN_METHOD && evidence->methods <= MOST_LOOP_METHODS)
        evidence->methods++;
    if (clue != CLUE_NONE && !(clue == CLUE_SELECT && evidence->wait == CLUE_ACCEPT))
        evidence->wait = clue;
}

/* Rake is also how workers are started, as by `rake jobs:work`. */
void idle_evidence_add_label(struct idle_evidence *evidence, const char *label)
{
    evidence->is_in_task = text_starts_with(label, "rake ");
    evidence->is_at_work |= !evidence->is_in_task;
}

bool idle_evidence_holds(struct idle_evidence evidence, enum thread_state state, bool is_main)
{
    if ((state != STATE_IO && state != STATE_SLEEP && state != STATE_WAIT) || evidence.is_at_work)
        return false;
    if (evidence.is_in_loop)
        return true;
    if (evidence.is_in_task || evidence.methods > MOST_LOOP_METHODS)
        return false;
    if (evidence.wait == CLUE_ACCEPT || evidence.wait == CLUE_JOIN)
        return true;
    /* A main thread that takes from a queue, or sleeps, is doing what the program is
     * for. */
    if (is_main)
        return false;
    if (!evidence.has_application)
        return state != STATE_IO || evidence.wait == CLUE_SELECT;
    return evidence.wait == CLUE_TAKE || (evidence.wait == CLUE_SLEEP && evidence.methods == 0);
}
