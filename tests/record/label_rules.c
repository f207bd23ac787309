/* A file of rules is taken as editors write it, and a bad one is refused with its fault named. */
#include "rbsample/record/labels/rules.h"
#include "support/test.h"

Test(label_rules, load_with_a_bom_crlf_and_latin_1)
{
    struct error error = {0};
    struct label_rules *rules = label_rules_load(
        test_file_write("rules.json", "\xef\xbb\xbf{\"rules\": [\r\n{\"method\": \"A#b\",\r\n"
                                      "\"label\": \"caf\xe9 {{{x['}']|route}}}\"}]}\r\n"),
        &error);
    cr_assert_not_null(rules, "%s", error.cause);
    label_rules_free(rules);
    label_rules_free(label_rules_builtin());
}

Test(label_rules, name_their_fault)
{
#define RULE(fields) "{\"rules\": [{\"method\": \"A#b\", \"label\": \"x\"}, {" fields "}]}"
    static const char *const cases[][2] = {
        {"", "line 1 is not JSON"},
        {"[]", "no list called \"rules\""},
        {"{\"rules\": [1]}", "in rule 1, it is not an object"},
        {RULE("\"label\": \"x\""), "in rule 2, it has no \"method\""},
        {RULE("\"method\": \"A#b\""), "a \"label\" or a \"query\""},
        {RULE("\"method\": [], \"label\": \"x\""), "\"method\" must be a string"},
        {RULE("\"method\": \"A#b\", \"lable\": \"x\""), "no field \"lable\""},
        {RULE("\"method\": \"A#b\", \"label\": \"{x\""), "`{x` has no closing brace"},
        {RULE("\"method\": \"A#b\", \"label\": \"{x|upcase}\""), "no filter `upcase`"},
        {RULE("\"method\": \"A#b\", \"label\": \"{x.to_s(2)}\""), "the path `x.to_s(2)`"},
        {RULE("\"method\": \"A#b\", \"label\": \"x\", \"call\": \"1\""), "the path `1`"},
        {RULE("\"method\": \"A#b\", \"label\": \"x\", \"once\": 1"), "true or false"},
        {RULE("\"method\": \"A#b\", \"query\": \"x\", \"kind\": \"job\""), "of the kind \"job\""},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct error error = {0};
        cr_expect_null(label_rules_parse(cases[i][0], "mine.json", &error), "%s", cases[i][0]);
        expect_contains(error.cause, "mine.json");
        expect_contains(error.cause, cases[i][1]);
        cr_expect_str_not_empty(error.remedy);
    }
}
