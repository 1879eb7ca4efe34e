#include "clients/cli/symbols_option.h"

#include "clients/rpc/client.h"
#include "clients/symbols/refusals.h"

OPTION(symbols, SYMBOLS_COMMANDS, "symbols", 0, OPTION_TEXTS, "PATH",
       "A debug file, or a folder to search for them");

int symbols_option_open(struct symbols_option *option, const struct command *command,
                        struct invocation *call, struct error *error)
{
    *option = (struct symbols_option){
        .paths = cJSON_DetachItemFromObjectCaseSensitive(call->params, "symbols"),
        .names = {&option->search, .reader.program = option->reader}};
    call->search = &option->search;
    int rc = debug_search_init(&option->search, option->paths, error);
    if (rc < 0 || !debug_search_is_wanted(&option->search) ||
        !options_list_has(SYMBOLS_COMMANDS, command->name))
        return rc;
    call->names = &option->names;
    return client_find_file("taplined", error, option->reader);
}

void symbols_option_close(struct symbols_option *option)
{
    if (*option->search.trouble.message)
        command_complain("%s", option->search.trouble.message);
    refusals_tell(&option->search, command_complain);
    late_names_deinit(&option->names);
    debug_search_deinit(&option->search);
    cJSON_Delete(option->paths);
}
