/* Writing folders of made-up runs. */
#include "runs.h"
#include "profile/sample.h"
#include "rbsample/base/text.h"

#include <math.h>
#include <stdlib.h>

#define STACK_NOISE 0.02

/* A factor whose logarithm is normal. */
static double noise(unsigned short state[3], double deviation)
{
    double radius = sqrt(-2 * log(1 - erand48(state)));
    return exp(deviation * radius * cos(2 * M_PI * erand48(state)));
}

static stack_id push_frame(const struct draft *draft, stack_id caller, const char *name, bool new)
{
    struct profile_func_description func = {
        FUNC_RUBY, name, new ? "/pull/shop.rb" : "/main/shop.rb", .line = new ? 14 : 10};
    if (text_starts_with(name, "Gem"))
        func.path = new ? "/gems/tool-2.0.0/lib/tool.rb" : "/gems/tool-1.9.3/lib/tool.rb";
    else if (text_starts_with(name, "String") || *name == '(')
        func = (struct profile_func_description){*name == '(' ? FUNC_GC : FUNC_CFUNC, name,
                                                 .path = ""};
    func_id id = profile_writer_func(draft->writer, &func);
    return profile_writer_stack(draft->writer, caller,
                                profile_writer_frame(draft->writer, id, func.line, false));
}

static void write_run(const struct runs *runs, bool new, unsigned number, double slowness,
                      unsigned short state[3])
{
    struct draft draft =
        draft_open(test_format("%s/%u.rbsample", new ? "new" : "base", number), SAMPLE_START);
    if (!runs->unpaired)
        profile_writer_meta(draft.writer, "pair", test_format("%u", number));
    for (const struct work *work = new ? runs->new : runs->base; work->stack; work++) {
        double time = work->milliseconds * slowness * noise(state, STACK_NOISE);
        struct profile_span span = {.cpu = (nanoseconds)(time * 1e6)};
        for (char *rest = test_format("%s", work->stack); rest;)
            span.stack = push_frame(&draft, span.stack, strsep(&rest, ";"), new);
        draft_spans(&draft, 1, span);
    }
    draft_finish(&draft);
}

void runs_write(struct runs runs)
{
    unsigned short state[3] = {0x330e, runs.seed, 0x1234};
    double machine_noise = runs.machine_noise > 0 ? runs.machine_noise : 0.04;
    command_output(ARGS("rm", "-rf", "base", "new"));
    command_output(ARGS("mkdir", "base", "new"));
    for (unsigned number = 0; number < (runs.count ? runs.count : 20); number++) {
        double shared = noise(state, runs.drift);
        write_run(&runs, false, number, shared * noise(state, machine_noise), state);
        write_run(&runs, true, number, shared * noise(state, machine_noise), state);
    }
}

json_t *runs_expect(struct runs runs, const char *verdict)
{
    runs_write(runs);
    struct outcome outcome =
        command_run(ARGS(RBSAMPLE, "diff", "base", "new", "--fail-over", "10%", "-f", "json"));
    json_t *result = json_parse(outcome.out);
    cr_assert_str_eq(json_text_at(result, "verdict"), verdict, "not %s: %s", verdict, outcome.out);
    cr_expect_eq(outcome.status, *verdict == 'p' ? 0 : *verdict == 'r' ? 1 : 3);
    return result;
}
