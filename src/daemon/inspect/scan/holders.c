#include "daemon/inspect/scan/holders.h"

#include "daemon/inspect/scan/lookups.h"
#include "decode/profile/managed/loads.h"
#include "decode/profile/texts.h"

#include <stdlib.h>

struct module {
    uint64_t base;
    struct module_file *file;
};

struct job {
    const struct session *session;
    const struct pointer_scan *scan;
    const struct roots *roots;
    struct array modules; /* by range */
    struct array variables;
};

/* The roots from `first` on, up to those of the next. */
struct variable {
    size_t first;
    uint64_t start;
    char *name; /* NULL: the range itself */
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
    return (struct module){found->base, lookups_open(session, session->profile, found)};
}

/* Takes the name. One that follows it at the same root leaves it without any. */
static void add_variable(struct job *job, struct variable variable)
{
    if (!array_append(&job->variables, sizeof variable, &variable, 1)) {
        free(variable.name);
        job->scan->writer->failed = true;
    }
}

/* For `count` roots of one range. */
static void find_in_range(struct job *job, size_t first, size_t count)
{
    const struct root_pointer *roots =
        ARRAY_AT(&job->scan->root_pointers, struct root_pointer, first);
    struct module *module = ARRAY_AT(&job->modules, struct module, roots->range);
    add_variable(job, (struct variable){first, module->base, NULL});
    uint64_t *addresses = module->file ? calloc(count, sizeof *addresses) : NULL;
    if (!addresses)
        return;
    for (size_t i = 0; i < count; i++)
        addresses[i] = roots[i].slot - module->base;
    struct symbol_answer answer = lookups_ask(
        job->session, module->file, (struct symbol_query){SYMBOLS_VARIABLES, addresses, count});
    module->file = NULL;
    for (struct symbol found; symbol_answer_next(&answer, &found) && found.index < count;)
        add_variable(job, (struct variable){first + found.index, module->base + found.start,
                                            *found.name ? strdup(found.name) : NULL});
    array_deinit(&answer.bytes);
    free(addresses);
}

static void find_variables(struct job *job)
{
    const struct root_pointer *roots = job->scan->root_pointers.items;
    for (size_t first = 0, end = 1; end <= job->scan->root_pointers.count; end++) {
        if (end == job->scan->root_pointers.count || roots[end].range != roots[first].range) {
            find_in_range(job, first, end - first);
            first = end;
        }
    }
}

static void write_variable(const struct job *job, const struct variable *variable, size_t end)
{
    const struct root_pointer *roots = job->scan->root_pointers.items;
    if (variable->first == end)
        return;
    const struct root_range *range =
        ARRAY_AT(&job->roots->ranges, struct root_range, roots[variable->first].range);
    const char *name = variable->name ? variable->name : range->name;
    uint64_t start = variable->start ? variable->start : range->base;
    graph_put_holder(job->scan->writer, range->kind, name, strlen(name));
    for (size_t i = variable->first; i < end; i++)
        graph_put_root(job->scan->writer, roots[i].target, roots[i].slot - start);
}

void holders_write(struct session *session, const struct pointer_scan *scan,
                   const struct roots *roots)
{
    struct job job = {session, scan, .roots = roots};
    struct module *modules = array_extend(&job.modules, sizeof *modules, roots->ranges.count);
    scan->writer->failed |= !modules;
    if (!modules)
        return;
    session_lock(session);
    ARRAY_EACH (&scan->root_pointers, const struct root_pointer, root) {
        const struct root_range *range = ARRAY_AT(&roots->ranges, struct root_range, root->range);
        bool is_first = root == scan->root_pointers.items || root->range != root[-1].range;
        if (is_first && range->kind == ROOT_STATIC)
            modules[root->range] = open_module(session, range);
    }
    session_unlock(session);

    find_variables(&job);
    for (size_t i = 0; i < job.variables.count; i++) {
        struct variable *variable = ARRAY_AT(&job.variables, struct variable, i);
        write_variable(&job, variable,
                       i + 1 < job.variables.count ? variable[1].first : scan->root_pointers.count);
        free(variable->name);
    }
    ARRAY_EACH (&job.modules, struct module, module) {
        if (module->file)
            symbolizer_close(session->daemon->symbolizer, module->file);
    }
    array_deinit(&job.modules);
    array_deinit(&job.variables);
}
