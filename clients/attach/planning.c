#include "clients/attach/planning.h"

#include "common/debug_places.h"
#include "common/io.h"

#include <fcntl.h>
#include <stdlib.h>

static bool make(struct plan_request *request, struct debug_search *search, struct hook_plan *out)
{
    if (!hook_plan_make(request, out))
        return false;
    if (!search || !debug_search_is_wanted(search) || !hook_plan_wants_symbols(out, search->paths))
        return true;
    char path[PATH_MAX];
    debug_places_current_path(request->program, path);
    request->debug_file = debug_search_open(search, request->program, path);
    return request->debug_file < 0 || hook_plan_make(request, out);
}

void planning_examine(struct host *host, struct debug_search *search)
{
    char link[48];
    snprintf(link, sizeof link, "/proc/%d/exe", host->alive);
    struct plan_request request = {open(link, O_RDONLY | O_CLOEXEC), -1, true};
    struct hook_plan *plan = request.program >= 0 && !host->plan ? malloc(sizeof *plan) : NULL;
    if (plan && make(&request, search, plan))
        host->plan = plan;
    else
        free(plan);
    io_close(&request.program);
    io_close(&request.debug_file);
}
