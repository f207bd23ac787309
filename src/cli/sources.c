/*
 * Whose rights the source of a finished recording is read with. A target chooses the paths in it,
 * and nothing that a file says of its target's user can be believed. So privileges are never used.
 */
#include "sources.h"
#include "cli.h"
#include "rbsample/host/child.h"

struct sources *cli_sources_new(const char *root)
{
    return sources_on_disk(host_rights_without_privilege(), root);
}

void cli_warn_of_withheld(const struct sources *sources)
{
    struct error warning;
    if (sources && sources_withheld(sources, &warning))
        cli_warn_error(&warning);
}
