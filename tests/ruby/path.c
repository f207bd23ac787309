/* What is said of a path that cannot be parsed. values.c follows those that can. */
#include "rbsample/ruby/path.h"
#include "support/support.h"

Test(path, that_is_bad_gets_an_error_that_says_where)
{
    static const struct {
        const char *path;
        const char *cause;
    } cases[] = {
        {"", "the path `` must start with `self`, a local variable or `argument(N)`"},
        {"@request", "must start with `self`"},
        {"Rails.env", "must start with `self`"},
        {"self.", "the path `self.` needs a name after `self.`"},
        {"self.@@count", "needs a name after `self.@`"},
        {"self.name()", "needs `.` or `[` after `self.name`"},
        {"self .@x", "needs `.` or `[` after `self`"},
        {"env[PATH_INFO]", "needs a key in quotes, a :symbol or a number after `env[`"},
        {"env['PATH_INFO]", "needs a closing quote"},
        {"env['a'", "needs `]` after `env['a'`"},
        {"env[:]", "needs a name after `env[:`"},
        {"list[-]", "needs a number after `list[-`"},
        {"list[99999999999999999999]", "needs a smaller number"},
        {"argument(-1)", "needs a number after `argument(`"},
        {"argument(0", "needs `)`"},
        {"self\x1b[2J", "the path `self\\x1B[2J` needs"},
        {"a.b.c.d.e.f.g.h.i.j.k.l.m.n.o.p.q.r.s.t.u.v.w.x.y.z.a.b.c.d.e.f.g", "no more steps"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct error error;
        cr_assert_null(ruby_path_parse(cases[i].path, &error), "%s", cases[i].path);
        expect_contains(error.cause, cases[i].cause);
        expect_contains(error.remedy, "self.@request");
    }
}
