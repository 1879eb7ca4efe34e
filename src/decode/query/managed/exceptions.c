/* The section `exceptions`. */
#include "decode/profile/managed/exceptions.h"

#include "decode/profile/process.h"
#include "decode/query/groups.h"
#include "decode/query/managed/managed.h"
#include "decode/query/report.h"

static void collect(const struct profile *profile, uint64_t subject, struct groups *groups)
{
    (void)subject;
    const struct exceptions *exceptions = profile_part(profile, &exceptions_part);
    ARRAY_EACH (&exceptions->throws, const struct throw_row, row)
        groups_add(groups, &(struct sample){row->stack, row->thread, row->type, {row->count}});
}

const struct metric_source exceptions_source = {
    "exceptions", CLASS_EXCEPTIONS, {{"throws", UNIT_COUNT, "exceptions thrown"}}, collect};

/* Returns the total. In these lists the figure is called "count". */
static uint64_t add_list(struct query *query, enum grouping grouping, cJSON *out, const char *key)
{
    struct groups groups = {query, &exceptions_source, .grouping = grouping};
    struct sample total = groups_answer(groups, out, key);
    cJSON *item;
    cJSON_ArrayForEach (item, json_get(out, key))
        json_add(item, "count", cJSON_DetachItemFromObject(item, "throws"));
    return total.value[0];
}

static void add_clauses(const struct query *query, cJSON *out)
{
    const struct exceptions *exceptions = profile_part(query->profile, &exceptions_part);
    for (size_t kind = 0; kind < CLAUSE_KINDS; kind++) {
        uint64_t count = 0;
        for (size_t thread = 0; thread < exceptions->clauses.count; thread++) {
            if (query_wants_thread(query, thread))
                count +=
                    ARRAY_AT(&exceptions->clauses, struct clause_counts, thread)->of_kind[kind];
        }
        /* A runtime reports handlers only if it was asked to at its start. */
        bool known = exceptions->clauses.count ||
                     (!exceptions->throws.count &&
                      !(query->profile->process->row.flags & PROCESS_SINCE_ATTACH));
        if (clause_names[kind])
            json_add_u64(out, clause_names[kind], known ? count : JSON_UNKNOWN);
    }
}

static void add(struct query *query, cJSON *report)
{
    cJSON *out = managed_add_section(query, report, "exceptions", CLASS_EXCEPTIONS);
    if (!out)
        return;
    json_add_u64(out, "throws", add_list(query, BY_STACK, out, "sites"));
    add_list(query, BY_TYPE, out, "types");
    add_list(query, BY_CALLER, out, "top");
    add_clauses(query, json_add_object(out, "clauses"));
}

const struct report_section exceptions_section = {"exceptions", false, add};
