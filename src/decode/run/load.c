#include "decode/run/load.h"

#include "decode/heap/analysis.h"
#include "decode/query/load.h"
#include "decode/query/session.h"
#include "decode/run/merge.h"

#include <errno.h>

struct loading {
    const struct input *input;
    struct input_request request;
    struct merge *merge;
};

static void add_session(void *context, struct profile *profile)
{
    struct loading *loading = context;
    if (session_was_only_passing(profile))
        return;
    load_add_names(&loading->request, profile);
    analysis_run_pending(profile, NULL);
    merge_add(loading->merge, profile);
    merge_trim(loading->merge, NULL);
}

static struct profile *reload(void *context, uint64_t session)
{
    struct loading *loading = context;
    struct input_request request = loading->request;
    request.session = session;
    request.progress = NULL;
    struct profile *profile = NULL;
    return input_load(loading->input, &request, &(struct error){0}, &profile) == 0 ? profile : NULL;
}

static int load_several(struct loading *loading, struct error *error, struct profile **out)
{
    if (loading->request.has_range)
        return error_set(error, -EINVAL,
                         "--time needs one session, since each has a time of its own; 'tapline ps "
                         "%s' lists them",
                         loading->input->name);
    if (!(loading->merge = merge_create()))
        return error_memory(error);
    int rc = loading->input->format->each(loading->input, &loading->request, error, add_session,
                                          loading);
    if (rc == 0 && !(*out = merge_view(loading->merge, (struct merge_reloader){reload, loading})))
        rc = error_memory(error);
    merge_destroy(loading->merge);
    return rc;
}

int load_target(const struct input *input, const struct input_request *request, struct error *error,
                struct profile **out)
{
    if (!request->is_run)
        return load_profile(input, request, error, out);
    struct array ids = {0};
    int rc = input->format->list(input, error, &ids);
    size_t count = ids.count;
    array_deinit(&ids);
    if (rc == 0 && count > 1) {
        struct loading loading = {input, *request, NULL};
        unsigned size = workers_default_size();
        loading.request.workers = workers_create(size, size);
        rc = load_several(&loading, error, out);
        workers_destroy(loading.request.workers);
        return rc;
    }
    rc = rc < 0 ? rc : load_profile(input, request, error, out);
    return rc == 0 && !(*out = merge_view_of_one(*out)) ? error_memory(error) : rc;
}
