#include "decode/heap/variables.h"

#include "common/strings.h"
#include "decode/profile/stacks.h"
#include "decode/profile/texts.h"

#include <stdlib.h>

/* NULL unless one module has that name, and the scan counted offsets from its base. */
static const struct module_row *find_module(const struct profile *profile, const char *name)
{
    const struct module_row *found = NULL;
    ARRAY_EACH (&profile->stacks->modules, const struct module_row, module) {
        if (strcmp(basename(texts_get(profile, module->path)), name) != 0)
            continue;
        if (found && found->key != module->key)
            return NULL;
        found = module;
    }
    /* For a base of 0, the versions that recorded no build id counted from a mapping's start. */
    return found && (found->base || found->build_id) ? found : NULL;
}

/* The roots of one module. */
struct module_roots {
    struct graph *graph;
    struct array indexes, offsets;
    bool out_of_memory;
};

static void take_variable(void *context, size_t first, size_t end, const char *name, uint64_t start)
{
    struct module_roots *roots = context;
    struct graph *graph = roots->graph;
    struct graph_holder holder = {ROOT_STATIC, graph->names.count};
    roots->out_of_memory |= !array_append(&graph->names, 1, name, strlen(name) + 1) ||
                            !array_append(&graph->holders, sizeof holder, &holder, 1);
    for (size_t i = first; i < end && !roots->out_of_memory; i++) {
        struct graph_root *root =
            ARRAY_AT(&graph->roots, struct graph_root, *ARRAY_AT(&roots->indexes, size_t, i));
        root->holder = (uint32_t)graph->holders.count - 1;
        root->offset -= start;
    }
}

static bool name_in_module(const struct profile *profile, struct graph *graph, size_t holder,
                           const struct module_row *module)
{
    struct module_roots roots = {.graph = graph};
    for (size_t i = 0; i < graph->roots.count; i++) {
        const struct graph_root *root = ARRAY_AT(&graph->roots, struct graph_root, i);
        if (root->holder == holder)
            roots.out_of_memory |=
                !array_append(&roots.indexes, sizeof i, &i, 1) ||
                !array_append(&roots.offsets, sizeof(uint64_t), &root->offset, 1);
    }
    const struct variable_finder *finder = &profile->variable_finder;
    if (roots.offsets.count && !roots.out_of_memory)
        finder->find(finder->context, profile, module, &roots.offsets, take_variable, &roots);
    array_deinit(&roots.indexes);
    array_deinit(&roots.offsets);
    return !roots.out_of_memory;
}

bool variables_name(const struct profile *profile, struct graph *graph)
{
    bool fits = true;
    size_t count = profile->variable_finder.find ? graph->holders.count : 0;
    for (size_t i = 0; fits && i < count; i++) {
        const struct graph_holder *holder = ARRAY_AT(&graph->holders, struct graph_holder, i);
        const struct module_row *module =
            holder->kind == ROOT_STATIC ? find_module(profile, graph_holder_name(graph, holder))
                                        : NULL;
        fits = !module || name_in_module(profile, graph, i, module);
    }
    return fits;
}
