#include "daemon/inspect/scan/variables.h"

#include "daemon/inspect/scan/lookups.h"
#include "decode/profile/managed/loads.h"
#include "decode/profile/texts.h"

#include <stdlib.h>

struct module {
    uint64_t base;
    struct module_file *file;
    bool is_found;
};

/* The nearest below the range. Of two at one address, the later has taken the other's place. */
static struct module open_module(struct session *session, const struct root_range *range)
{
    const struct module_row *found = NULL;
    const struct array *modules = &session->profile->stacks->modules;
    ARRAY_EACH (modules, const struct module_row, module) {
        const char *name = basename(texts_get(session->profile, module->path));
        size_t index = (size_t)(module - (const struct module_row *)modules->items);
        if (!loads_is_unloaded(session->profile, index) && module->base <= range->start &&
            (!found || module->base >= found->base) &&
            strncmp(name, range->name, strlen(range->name)) == 0)
            found = module;
    }
    if (!found)
        return (struct module){0};
    return (struct module){found->base, lookups_open(session, session->profile, found), true};
}

/* Takes the name. The variable ends the one before it. */
static bool add(struct array *variables, struct variable variable)
{
    if (variables->count)
        ARRAY_AT(variables, struct variable, variables->count - 1)->end = variable.first;
    if (array_append(variables, sizeof variable, &variable, 1))
        return true;
    free(variable.name);
    return false;
}

/* For the places from `first` up to `end`, which are those of one range. */
static bool find_in_range(struct session *session, const struct root_pointer *places, size_t first,
                          size_t end, const struct root_range *range, struct array *out)
{
    size_t count = end - first;
    if (range->kind != ROOT_STATIC)
        return add(out, (struct variable){first, end, 0, NULL, false});
    uint64_t *addresses = calloc(count, sizeof *addresses);
    if (!addresses)
        return false;
    session_lock(session);
    struct module module = open_module(session, range);
    session_unlock(session);
    for (size_t i = 0; i < count; i++)
        addresses[i] = places[first + i].slot - module.base;
    struct symbol_answer answer = lookups_ask(
        session, module.file, (struct symbol_query){SYMBOLS_VARIABLES, addresses, count});
    bool is_whole = add(out, (struct variable){first, end, module.base, NULL, module.is_found});
    for (struct symbol found; symbol_answer_next(&answer, &found) && found.index < count;)
        is_whole &= add(out, (struct variable){first + found.index, end, module.base + found.start,
                                               *found.name ? strdup(found.name) : NULL, true});
    array_deinit(&answer.bytes);
    free(addresses);
    return is_whole;
}

bool variables_find(struct session *session, const struct array *places, const struct roots *roots,
                    struct array *out)
{
    const struct root_pointer *items = places->items;
    for (size_t first = 0, end = 1; end <= places->count; end++) {
        if (end < places->count && items[end].range == items[first].range)
            continue;
        const struct root_range *range =
            ARRAY_AT(&roots->ranges, struct root_range, items[first].range);
        if (!find_in_range(session, items, first, end, range, out))
            return false;
        first = end;
    }
    return true;
}

void variables_deinit(struct array *variables)
{
    ARRAY_EACH (variables, struct variable, variable)
        free(variable->name);
    array_deinit(variables);
}
