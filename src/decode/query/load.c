#include "decode/query/load.h"

#include "common/workers.h"
#include "decode/heap/analysis.h"

void load_add_names(const struct input_request *request, struct profile *profile)
{
    if (request->namer.name)
        request->namer.name(request->namer.context, profile);
}

int load_profile(const struct input *input, const struct input_request *request,
                 struct error *error, struct profile **out)
{
    struct input_request shared = *request;
    unsigned size = workers_default_size();
    if (!request->workers)
        shared.workers = workers_create(size, size);
    int rc = input_load(input, &shared, error, out);
    if (rc == 0) {
        (*out)->workers = NULL;
        load_add_names(request, *out);
        analysis_make_room(*out);
        analysis_run_pending(*out, shared.workers);
    }
    if (!request->workers)
        workers_destroy(shared.workers);
    return rc;
}
