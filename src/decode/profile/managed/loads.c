#include "decode/profile/managed/loads.h"

#include "decode/profile/stacks.h"

static void apply(struct profile *profile, void *state, const struct event *event)
{
    struct stacks *stacks = profile->stacks;
    uint64_t index = stacks->module_base + event->field[MODULE_LOAD_ID] - 1;
    struct module_row *module = TABLE_ROW(&stacks->modules, struct module_row, index);
    bool *is_unloaded = module ? array_reach(state, sizeof *is_unloaded, index) : NULL;
    if (!is_unloaded)
        return;
    *is_unloaded = !event->field[MODULE_LOAD_IS_LOADED];
    if (!*is_unloaded)
        module->base = event->field[MODULE_LOAD_BASE];
}

static void deinit(void *state)
{
    array_deinit(state);
}

static const struct table_info no_tables[] = {{0}};

const struct part loads_part = {sizeof(struct array), no_tables,      EVENT_MODULE_LOAD,
                                EVENT_MODULE_LOAD,    .apply = apply, .deinit = deinit};

bool loads_is_unloaded(const struct profile *profile, size_t index)
{
    const bool *is_unloaded = TABLE_ROW(profile_part(profile, &loads_part), bool, index);
    return is_unloaded && *is_unloaded;
}
