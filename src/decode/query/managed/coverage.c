/* The section `coverage`. */
#include "decode/profile/texts.h"
#include "decode/query/managed/covered.h"
#include "decode/query/managed/managed.h"
#include "decode/query/report.h"

static void add_figures(cJSON *out, const struct covered_group *group)
{
    json_add_u64(out, "method_count", group->methods.count);
    json_add_u64(out, "covered_methods", group->methods.covered);
    json_add_u64(out, "statement_count", group->statements.count);
    json_add_u64(out, "covered_statements", group->statements.covered);
    json_add_u64(out, "line_count", group->lines.count);
    json_add_u64(out, "covered_lines", group->lines.covered);
}

static void add_place(const struct covered *covered, cJSON *out, const struct covered_point *point)
{
    json_add_text(out, "file",
                  point->file ? texts_get(covered->query->profile, point->file) : NULL);
    json_add_u64(out, "line", point->file ? point->line : JSON_UNKNOWN);
}

static void add_method(const struct covered *covered, cJSON *out, const struct covered_group *group)
{
    json_add_text(out, "assembly", covered_assembly_name(covered, group->first->method));
    cJSON *lines = cJSON_CreateArray();
    for (const struct covered_point *point = group->first; point < group->end; point++) {
        if (point->starts_method) {
            add_place(covered, out, point);
            json_add_u64(out, "calls", point->runs);
        }
        if (point->starts_line) {
            cJSON *line = json_add_object(lines, NULL);
            add_place(covered, line, point);
            json_add_u64(line, "count", point->runs);
        }
    }
    json_add(out, "lines", lines);
}

static void add_list(struct covered *covered, enum covered_by by, cJSON *list)
{
    covered_group_by(covered, by);
    struct array order = {0};
    ARRAY_EACH (&covered->groups, const struct covered_group, group) {
        /* Without symbols, a method that never ran has no statements to show for it. */
        uint64_t missed = group->statements.count - group->statements.covered;
        uint64_t weight = missed ? missed : group->methods.count - group->methods.covered;
        ranked_add(covered->query, &order, (struct ranked){weight, group->name, group});
    }
    ranked_sort(&order, covered->query->limit);
    ARRAY_EACH (&order, const struct ranked, ranked) {
        cJSON *item = json_add_object(list, NULL);
        json_add_text(item, "name", ranked->name);
        add_figures(item, ranked->row);
        if (by == COVERED_BY_METHOD)
            add_method(covered, item, ranked->row);
    }
    array_deinit(&order);
}

static void add(struct query *query, cJSON *report)
{
    cJSON *out = managed_add_section(query, report, "coverage", CLASS_COVERAGE);
    if (!out)
        return;
    struct covered covered;
    covered_init(&covered, query);
    covered_group_by(&covered, COVERED_ALL);
    add_figures(out, covered.groups.count ? covered.groups.items : &(struct covered_group){0});
    add_list(&covered, COVERED_BY_ASSEMBLY, json_add_array(out, "assemblies"));
    add_list(&covered, COVERED_BY_FILE, json_add_array(out, "files"));
    add_list(&covered, COVERED_BY_METHOD, json_add_array(out, "methods"));
    covered_deinit(&covered);
}

const struct report_section coverage_section = {"coverage", false, add};
