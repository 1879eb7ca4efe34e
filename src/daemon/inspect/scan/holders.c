#include "daemon/inspect/scan/holders.h"

#include "daemon/inspect/scan/variables.h"

static void write_variable(const struct pointer_scan *scan, const struct roots *roots,
                           const struct variable *variable)
{
    const struct root_pointer *pointers = scan->root_pointers.items;
    const struct root_range *range =
        ARRAY_AT(&roots->ranges, struct root_range, pointers[variable->first].range);
    const char *name = variable->name ? variable->name : range->name;
    uint64_t start = variable->has_start ? variable->start : range->base;
    graph_put_holder(scan->writer, range->kind, name, strlen(name));
    for (size_t i = variable->first; i < variable->end; i++)
        graph_put_root(scan->writer, pointers[i].target, pointers[i].slot - start);
}

void holders_write(struct session *session, const struct pointer_scan *scan,
                   const struct roots *roots)
{
    struct array variables = {0};
    scan->writer->failed |= !variables_find(session, &scan->root_pointers, roots, &variables);
    ARRAY_EACH (&variables, const struct variable, variable) {
        if (variable->first < variable->end)
            write_variable(scan, roots, variable);
    }
    variables_deinit(&variables);
}
