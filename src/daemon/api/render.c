/* Loading part of the window and writing it into memory. `run` leaves libevent alone. */
#include "render.h"
#include "overview.h"
#include "rbsample/profile/window/excerpt.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define STOPPING "the daemon is stopping"

static bool write_body(struct render *render, const struct profile *profile)
{
    const struct query_format *format = &render->query.format;
    render->body = memfd_create("reply", MFD_CLOEXEC);
    if (render->body < 0)
        return error_set(&render->error, "cannot make room for the reply: %s", strerror(errno));
    if (render->is_overview)
        return overview_write(profile, render->body, &render->error);
    if (!format->report)
        return excerpt_write(profile, NULL, render->body, format->file_name, &render->error);
    render->query.options.filter = &render->query.filter;
    return report_write(profile, format->report, &render->query.options, render->body,
                        format->file_name, &render->error);
}

/* The usual remedy is for someone at a command line. */
static void refuse_for_size(struct render *render)
{
    render->status = HTTP_TOO_LARGE_A_REPLY;
    error_remedy(&render->error, "Ask for a shorter time, one pid or another format. The daemon's "
                                 "--max-memory and --max-output set these limits.");
}

static void run(struct job *job)
{
    struct render *render = CONTAINER_OF(job, struct render, job);
    bool is_outside;
    SCOPED(profile_free_scoped)
    struct profile *profile =
        store_load(render->store, &render->query.filter, &is_outside, &render->error);
    if (profile && write_body(render, profile))
        render->status = HTTP_OK;
    else if (render->error.is_limit)
        refuse_for_size(render);
    else
        render->status = is_outside ? HTTP_NOTFOUND : HTTP_INTERNAL;
}

static void finish(struct job *job)
{
    struct render *render = CONTAINER_OF(job, struct render, job);
    SCOPED(http_document_free) struct http_document document = {0};
    if (render->status == HTTP_OK && !http_document_adopt(&document, &render->body, &render->error))
        render->status = HTTP_INTERNAL;
    if (render->status == HTTP_OK)
        http_reply_document(render->request, &document, render->query.format.content_type);
    else
        http_reply_error(render->request, render->status, &render->error);
    fd_release(&render->body);
    query_free(&render->query);
    free(render);
}

static void abandon(struct job *job)
{
    http_reply_text(CONTAINER_OF(job, struct render, job)->request, HTTP_SERVUNAVAIL, STOPPING);
}

struct render *render_new(struct store *store, struct evhttp_request *request, struct query *query)
{
    struct render *render = xcalloc(1, sizeof *render);
    *render = (struct render){.job = {run, finish, abandon},
                              .store = store,
                              .request = request,
                              .query = *query,
                              .status = HTTP_SERVUNAVAIL,
                              .body = -1};
    *query = (struct query){0};
    error_set(&render->error, STOPPING);
    return render;
}
