/* Native frames, woven between the Ruby ones in the order of the calls. */
#include "support/harness.h"

#define CALLBACK                                                                            \
    ";Object#call_out;Fixture.repeat_for;block in Object#call_out;NativeFixture.call_back;" \
    "fixture_outer;fixture_inner;block \\(2 levels\\) in Object#call_out;Object#called_back;"
/* Ruby's labels in this fixture are capitalised, bracketed or those of blocks. */
#define NATIVE_FRAME ";[ac-z_]"
#define CRUNCH "fixture::crunch\\(double\\);"

/*
 * On a busy machine a thread that is waiting for a CPU is not stopped, and shows only its Ruby
 * frames. So most samples of `method` must have native ones, and those must be `wanted`.
 */
static void expect_unwound(const struct collapsed *stacks, const char *method, const char *wanted)
{
    const struct collapsed *calls = collapsed_with(stacks, test_format(";%s;", method));
    expect_percent_over(calls, NATIVE_FRAME, 50);
    expect_percent_over(collapsed_with(calls, NATIVE_FRAME), wanted, 90);
}

static void expect_woven(const char *ruby, const char *jit)
{
    bool zlib = strcmp(ruby, "dwarf-static") != 0;
    struct run run =
        run_ruby(ruby, NO_OPTIONS, ARGS(jit, FIXTURE("native.rb"), zlib ? NULL : "--no-zlib"));
    const struct collapsed *stacks = run_stacks(run, ARGS("--measure", "cpu"));
    if (zlib)
        expect_unwound(stacks, "Zlib::Deflate.deflate", ";Zlib::Deflate.deflate;(.*;)?deflate;");
    expect_unwound(stacks, "Object#called_back", CALLBACK);
    expect_unwound(stacks, "NativeFixture.crunch",
                   CALLBACK "NativeFixture.crunch;fixture_crunch;" CRUNCH);
    expect_unwound(stacks, "NativeFixture.crunch_without_gvl",
                   ";NativeFixture.crunch_without_gvl;fixture_crunch_without_gvl;"
                   "(.*;)?fixture_unlocked;" CRUNCH);
    expect_none(stacks, ";fixture_(outer|inner);(.*;)?NativeFixture.call_back;");
    /* A thread that Ruby has let go of, as it does at exit, shows all of its frames. */
    expect_none(collapsed_without(stacks, "^;\\(native thread\\);"),
                ";(vm_exec_core|rb_vm_exec|ruby_run_node|__tls_get_addr);");
}

MEASURED_TEST_ON(ALL_RUBIES, native, frames_are_woven)
{
    expect_woven(ruby, "--disable-jit");
}

MEASURED_TEST_ON(MODERN_RUBIES, native, frames_are_woven_under_yjit)
{
    expect_woven(ruby, "--yjit");
}

MEASURED_TEST(native, frames_are_woven_under_yjit_on_3_1)
{
    expect_woven("stripped-3.1.2", "--yjit");
}

MEASURED_TEST(native, frames_are_woven_under_zjit)
{
    expect_woven("stripped-4.0.6", "--zjit");
}

/* Debian's libruby calls __tls_get_addr for each yield, and spends some percent of its time there.
 */
Test(native, auto_hides_the_loaders_lookup_of_thread_locals)
{
    const char *const *args =
        ARGS("-r", FIXTURE("support.rb"), "-e", "1_000_000.times {} until Fixture.cued?");
    struct child *recorder = run_launch(NO_OPTIONS, test_ruby_command("debian-12", args));
    run_wait_for(recorder, ARGS("--native", "all"), ";__tls_get_addr;", 0);
    struct run run = run_finish(recorder);
    expect_none(run_stacks(run, NO_OPTIONS), ";__tls_get_addr;");
}

MEASURED_TEST(native, all_shows_the_interpreter_too)
{
    struct run run = run_ruby("conda-3.4.8", ARGS("--native", "all"), ARGS(FIXTURE("native.rb")));
    expect_unwound(run_stacks(run, NO_OPTIONS), "Object#called_back",
                   ";ruby_run_node;(.*;)?<main>;(.*;)?NativeFixture.call_back;(.*;)?"
                   "fixture_inner;rb_yield;(.*;)?Object#called_back;");
}

Test(native, none_ends_at_the_c_method)
{
    struct run run = run_ruby("system", ARGS("--native", "none"), ARGS(FIXTURE("native.rb")));
    const struct collapsed *stacks = run_stacks(run, ARGS("--no-gc"));
    expect_all(collapsed_with(stacks, ";Zlib::Deflate.deflate;"),
               ";Zlib::Deflate.deflate;(\\(uncertain\\);)?$");
    expect_none(stacks, ";fixture_|;deflate;|libruby");
}

MEASURED_TEST_ON(MODERN_RUBIES, jit, invents_no_line)
{
    struct run run = run_ruby(ruby, NO_OPTIONS,
                              ARGS("--yjit", "--yjit-call-threshold=1", FIXTURE("hot_loop.rb")));
    expect_percent_over(run_stacks(run, ARGS("--measure", "cpu")), ";Object#hot_loop;", 70);
    json_t *lines = run_table(run, "cpu", "line", NO_OPTIONS);
    double cold = json_number_at(run_truth(run), "cold_line");
    double on_cold_line = table_self(lines, test_format("*hot_loop.rb:%.0f", cold));
    expect_near(100 * on_cold_line / json_number_at(lines, "total"), 0, 10);
}
