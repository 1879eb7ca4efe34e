#include "clients/cli/run_symbols.h"

#include "clients/symbols/finder.h"
#include "common/clock.h"

/* For the finder's own work, besides its downloads. */
#define PATIENCE_NS (60 * NS_PER_S)

static int start_finder(struct launch *launch, struct error *error)
{
    int socket = finder_start(launch->options->search, error, &launch->finder_tie);
    if (socket < 0)
        return socket;
    cJSON *params = cJSON_CreateObject();
    json_add_u64(params, "patience_ns", download_limit_ns() + PATIENCE_NS);
    json_add_flag(params, "may_download", download_is_enabled());
    const char *result;
    int rc = client_call(&launch->client, "run.symbols", params, &socket, 1, error, &result);
    cJSON_Delete(params);
    io_close(&socket);
    return rc;
}

int run_symbols_begin(struct launch *launch, struct error *error)
{
    const struct launch_options *options = launch->options;
    struct debug_search *search = options->search;
    if (!debug_search_is_wanted(search))
        return 0;
    /* The dashboard has the terminal, and a run that shows nothing leaves it to its program. */
    search->downloads.is_silent =
        options->top || (options->quiet && !options->summary && !launch->is_gated);
    int rc = start_finder(launch, error);
    /* Nobody has asked for DEBUGINFOD_URLS in this command, so it is no reason to fail. */
    if (rc == 0 || rc == -ETIMEDOUT || search->paths)
        return rc;
    debug_search_note_trouble(search, "no symbols are downloaded: %s", error->message);
    return 0;
}

void run_symbols_end(struct launch *launch)
{
    struct debug_search *search = launch->options->search;
    const cJSON *item;
    cJSON_ArrayForEach (item, json_get(launch->outcome, "modules"))
        debug_search_meet(
            search, &(struct debug_module){json_hex(item, "key"), json_u64(item, "head_size", 0),
                                           json_text(item, "path", ""),
                                           json_text(item, "build_id", ""), .fd = -1});
}
