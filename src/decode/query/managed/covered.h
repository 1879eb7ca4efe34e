/* A profile's statements, put in groups and summed. Reports and exports share it. */
#ifndef DECODE_QUERY_MANAGED_COVERED_H
#define DECODE_QUERY_MANAGED_COVERED_H

#include "decode/query/query.h"

enum covered_by { COVERED_ALL, COVERED_BY_ASSEMBLY, COVERED_BY_FILE, COVERED_BY_METHOD };

struct covered_point {
    uint64_t group;
    uint64_t method;     /* a row */
    uint64_t file, line; /* a text and a number; both 0 if unknown */
    uint64_t runs;
    bool is_statement; /* a method without symbols that never ran has a point that is none */
    bool starts_method;
    bool starts_line; /* it has the most runs of the group's points on that line */
};

struct covered_share {
    uint64_t count, covered;
};

struct covered_group {
    const char *name;
    const struct covered_point *first, *end; /* by file and line */
    struct covered_share methods, statements, lines;
};

struct covered {
    struct query *query;
    struct array points, groups;
};

void covered_init(struct covered *covered, struct query *query);
/* Replaces the groups. Points without a file are in no file's group. */
void covered_group_by(struct covered *covered, enum covered_by by);
void covered_deinit(struct covered *covered);

const char *covered_method_name(const struct covered *covered, uint64_t method);
const char *covered_assembly_name(const struct covered *covered, uint64_t method);

#endif
