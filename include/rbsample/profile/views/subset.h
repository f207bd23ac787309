/* Some of a profile's spans, as a profile that any view can take. */
#pragma once

#include "rbsample/profile/profile.h"

/* It borrows all but its threads' spans from the whole, which must outlive it. */
struct profile_subset {
    struct profile profile;
};

/* An implementation may embed this. */
struct span_test {
    bool (*keeps)(const struct span_test *test, size_t thread, const struct profile_span *span);
};

/* With NULL, every span is kept. */
struct profile_subset profile_subset_of(const struct profile *whole, const struct span_test *test);
void profile_subset_free(struct profile_subset *subset);
