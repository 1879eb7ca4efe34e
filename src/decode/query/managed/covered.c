#include "decode/query/managed/covered.h"

#include "decode/profile/managed/coverage.h"
#include "decode/profile/texts.h"

#include <stdlib.h>

static const struct source_method_row *method_row(const struct covered *covered, uint64_t method)
{
    const struct coverage *coverage = profile_part(covered->query->profile, &coverage_part);
    return TABLE_ROW(&coverage->methods, const struct source_method_row, method);
}

const char *covered_method_name(const struct covered *covered, uint64_t method)
{
    return texts_get(covered->query->profile, method_row(covered, method)->name);
}

const char *covered_assembly_name(const struct covered *covered, uint64_t method)
{
    return texts_get(covered->query->profile, method_row(covered, method)->assembly);
}

/* A method's first point is the one with its number. Its statements come in order of offset. */
void covered_init(struct covered *covered, struct query *query)
{
    *covered = (struct covered){.query = query};
    const struct coverage *coverage = profile_part(query->profile, &coverage_part);
    struct array *points = &covered->points;
    size_t most = coverage->methods.count + coverage->statements.count;
    if (most && !array_reserve(points, sizeof(struct covered_point), most)) {
        query->out_of_memory = true;
        return;
    }
    for (size_t i = 0; i < coverage->methods.count; i++)
        *ARRAY_PUSH(points, struct covered_point) =
            (struct covered_point){.method = i, .starts_method = true};
    ARRAY_EACH (&coverage->statements, const struct statement_row, row) {
        const struct source_method_row *method = method_row(covered, row->method);
        if (!method || method->is_counted != row->is_counted)
            continue;
        struct covered_point *point = ARRAY_AT(points, struct covered_point, row->method);
        bool is_first = !point->is_statement;
        if (row->offset == STATEMENT_ENTRY) {
            point->runs = is_first ? row->runs : point->runs;
            continue;
        }
        if (!is_first)
            point = ARRAY_PUSH(points, struct covered_point);
        *point = (struct covered_point){.method = row->method,
                                        .file = row->line ? row->file : 0,
                                        .line = row->file ? row->line : 0,
                                        .runs = row->runs,
                                        .is_statement = true,
                                        .starts_method = is_first};
        /* A method may begin with code that the compiler made up; its next line then places it. */
        struct covered_point *first = ARRAY_AT(points, struct covered_point, row->method);
        if (!first->file) {
            first->file = point->file;
            first->line = point->line;
        }
    }
}

/* The most frequent comes first on its line. */
static int by_place(const void *first, const void *second)
{
    const struct covered_point *a = first;
    const struct covered_point *b = second;
    if (a->group != b->group)
        return COMPARE(a->group, b->group);
    if (a->file != b->file)
        return COMPARE(a->file, b->file);
    if (a->line != b->line)
        return COMPARE(a->line, b->line);
    return a->runs != b->runs ? COMPARE(b->runs, a->runs) : COMPARE(a->method, b->method);
}

static void tally(struct covered_share *share, bool counts, uint64_t runs)
{
    share->count += counts;
    share->covered += counts && runs;
}

static const char *group_name(const struct covered *covered, enum covered_by by, uint64_t group)
{
    return by == COVERED_BY_METHOD ? covered_method_name(covered, group)
                                   : texts_get(covered->query->profile, group);
}

void covered_group_by(struct covered *covered, enum covered_by by)
{
    ARRAY_EACH (&covered->points, struct covered_point, point) {
        const uint64_t groups[] = {[COVERED_BY_ASSEMBLY] =
                                       method_row(covered, point->method)->assembly,
                                   [COVERED_BY_FILE] = point->file,
                                   [COVERED_BY_METHOD] = point->method};
        point->group = groups[by];
    }
    array_sort(&covered->points, sizeof(struct covered_point), by_place);

    covered->groups.count = 0;
    struct covered_group *group = NULL;
    ARRAY_EACH (&covered->points, struct covered_point, point) {
        if (by == COVERED_BY_FILE && !point->file)
            continue;
        bool is_new = !group || point[-1].group != point->group;
        if (is_new && !(group = ARRAY_PUSH(&covered->groups, struct covered_group))) {
            covered->query->out_of_memory = true;
            return;
        }
        if (is_new)
            *group = (struct covered_group){group_name(covered, by, point->group), .first = point};
        group->end = point + 1;
        point->starts_line = point->file && (is_new || point[-1].file != point->file ||
                                             point[-1].line != point->line);
        tally(&group->methods, point->starts_method, point->runs);
        tally(&group->statements, point->is_statement, point->runs);
        tally(&group->lines, point->starts_line, point->runs);
    }
}

void covered_deinit(struct covered *covered)
{
    array_deinit(&covered->points);
    array_deinit(&covered->groups);
}
