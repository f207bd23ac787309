/* Saying which processes died of a signal. */
#pragma once

#include "rbsample/report/output/json_out.h"
#include "rbsample/report/output/page.h"

/* `whole` is the profile with its idle threads too. */
void say_deaths(struct page *page, const struct profile *whole);
json_t *deaths_json(const struct profile *profile);
