#include "decode/names/module_symbols.h"

#include "decode/names/names.h"
#include "decode/profile/texts.h"

#include <stdlib.h>
#include <string.h>

enum symbols_level *module_symbols_levels(const struct profile *profile)
{
    const struct stacks *stacks = profile->stacks;
    struct map by_place = {0};
    bool fits = true;
    ARRAY_EACH (&stacks->symbols, const struct symbol_row, symbol)
        fits &= map_put(&by_place, symbol->place, symbol->line ? LEVEL_LINES : LEVEL_NAMES);
    enum symbols_level *levels = fits ? calloc(stacks->modules.count + 1, sizeof *levels) : NULL;
    ARRAY_EACH (&stacks->locations, const struct location_row, location) {
        const struct module_row *module =
            TABLE_ROW(&stacks->modules, struct module_row, location->module - 1);
        if (!levels || !module || levels[location->module] == LEVEL_LINES)
            continue;
        enum symbols_level level = (enum symbols_level)(
            map_get(&by_place, stacks_place(module->key, location->offset)) ?: LEVEL_OFFSETS);
        levels[location->module] = MAX(levels[location->module], level);
    }
    map_deinit(&by_place);
    return levels;
}

bool module_symbols_has_file(const struct profile *profile, const struct module_row *module)
{
    return module->head_size && strchr(texts_get(profile, module->path), '/');
}

uint64_t module_symbols_of_stack(const struct profile *profile, uint64_t stack)
{
    const struct stacks *stacks = profile->stacks;
    const struct location_row *location =
        TABLE_ROW(&stacks->locations, struct location_row, names_row(profile, stack).location - 1);
    return location && location->module <= stacks->modules.count ? location->module : 0;
}
