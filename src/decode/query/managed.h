/* What the sections about a managed runtime share. */
#ifndef DECODE_QUERY_MANAGED_H
#define DECODE_QUERY_MANAGED_H

#include "decode/query/query.h"

bool managed_is_runtime(const struct profile *profile);

/* Adds the section's object. If the class was not measured, that is null, and NULL is returned. */
cJSON *managed_add_section(const struct query *query, cJSON *report, const char *key,
                           uint32_t class_bit);

/* Makes null, in the section `alloc`, what a collected heap does not tell. */
void managed_amend_alloc(const struct profile *profile, cJSON *alloc);

/* The name of a method, by its location. */
const char *managed_method(const struct query *query, uint64_t location);
/* The name of a type, by its text. */
const char *managed_type(const struct query *query, uint64_t text);

/* A row of some table, to be put in order by falling weight and then by name. */
struct ranked {
    uint64_t weight;
    const char *name;
    const void *row;
};

void ranked_add(struct query *query, struct array *list, struct ranked item);
/* Sorts the list, and cuts it to `limit`. */
void ranked_sort(struct array *list, size_t limit);

#endif
