/* Giving each function a name that stands for its code alone, in every worker, run and checkout. */
#pragma once

#include "rbsample/profile/profile.h"

struct namesake_key {
    string_id stem; /* a label, less the numbers that change from run to run */
    string_id file; /* the shortest name of its file; zero when counting over all files */
};

/* The functions of one recording that would get the same name. */
struct namesakes {
    struct namesake_key key;
    struct namesake {
        string_id path;
        line_number line;
    } first;
    VEC(string_id) paths;  /* in the recording that is being read */
    bool is_shared;        /* by different code, in some recording */
    unsigned more_folders; /* that it takes to tell their files apart */
};

struct template_label {
    struct template_key {
        string_id stem;
        string_id path;
    } key;
    string_id label;
};

/* Zeroed at first. */
struct func_namer {
    TABLE(struct namesakes) groups;
    TABLE(struct template_label) templates;
};

/* For each function that a recording defines. All copies of a template get the first's label. */
void func_namer_note(struct func_namer *namer, struct strings *strings, struct profile_func *func);
/* Two files are different code only if one recording has both: else they may be two checkouts. */
void func_namer_end_recording(struct func_namer *namer, const struct strings *strings);
/* Renames the profile's functions. No function may be looked up by its key afterwards. */
void func_namer_apply(struct func_namer *namer, struct profile *profile);
void func_namer_free(struct func_namer *namer);
