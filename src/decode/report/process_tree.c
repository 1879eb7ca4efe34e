#include "decode/report/process_tree.h"

#include "common/hash.h"
#include "common/keyed.h"
#include "common/strings.h"
#include "decode/report/text/session.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

/* Deeper processes become siblings, and further siblings share one row. */
enum { MAX_DEPTH = 10, MAX_SIBLING_ROWS = 12, MAX_TEXT = 512 };

const struct text_column process_tree_columns[] = {
    [PROCESS_LIVE] = {"LIVE", "live_bytes", UNIT_BYTES},
    [PROCESS_PEAK] = {"PEAK", "peak_bytes", UNIT_BYTES},
    [PROCESS_RSS] = {"RSS", "rss_bytes", UNIT_BYTES},
    [PROCESS_PEAK_RSS] = {"PEAK RSS", "peak_rss_bytes", UNIT_BYTES},
    [PROCESS_TIME] = {"TIME", "duration_ns", UNIT_NS},
    [PROCESS_COLUMNS] = {0},
};

/* A run or a process. All are in one array, in which a parent comes before its children. */
struct node {
    const cJSON *session; /* of a run, its first */
    struct node *parent, *child, *sibling;
    size_t depth;
    uint64_t likeness;
    /* These cover its descendants too. */
    size_t count, running;
    uint64_t weight;
};

/* Nodes that are next to each other in a list. */
struct group {
    struct node **members;
    size_t count;
    const struct node *first;
    uint64_t weight;
    bool is_running, is_rest;
};

struct layout {
    const struct process_tree *tree;
    const char *unnumbered; /* the run of sessions that name none, or NULL if each stands alone */
    cJSON *rows;
    bool is_short_of_memory;
};

/* Where a row hangs. */
struct place {
    uint64_t key;
    char lines[6 * MAX_DEPTH + 8];
};

static const char *text_of(const cJSON *session)
{
    return json_text(session, "title", NULL) ?: text_session_command(session);
}

static const char *run_of(const struct layout *layout, const cJSON *session)
{
    return json_text(session, "run", layout->unnumbered ?: json_text(session, "id", ""));
}

static bool is_running(const cJSON *session)
{
    return json_is(session, "state", "running");
}

/* A process that has ended holds nothing now, so by what is held it follows all running ones. */
static uint64_t weight_of(const struct process_tree *tree, const cJSON *session)
{
    const struct text_column *column = tree->sort ?: &process_tree_columns[PROCESS_PEAK];
    bool is_held = column == &process_tree_columns[PROCESS_LIVE] ||
                   column == &process_tree_columns[PROCESS_RSS];
    return (uint64_t)(is_held && is_running(session)) << 63 | json_u64(session, column->field, 0);
}

/* A title's role is its text up to the first word after its last ": ", without any digits. */
static uint64_t likeness_of(const cJSON *session)
{
    const char *title = json_text(session, "title", "");
    const char *end = title;
    for (const char *colon; (colon = strstr(end, ": "));)
        end = colon + 2;
    end += strcspn(end, " ");
    uint64_t hash = hash_text(json_text(session, "name", ""), json_flag(session, "complete"));
    for (; title < end; title++)
        hash = isdigit((unsigned char)*title) ? hash : hash_bytes(title, 1, hash);
    return hash_text(text_session_state(session).text, hash);
}

static bool matches(const cJSON *session, const char *filter)
{
    return !filter || strcasestr(text_of(session), filter) ||
           strcasestr(json_text(session, "name", ""), filter) ||
           strcasestr(text_session_state(session).text, filter) || json_is(session, "id", filter) ||
           json_is(session, "run", filter);
}

static void adopt(struct node *parent, struct node *child)
{
    child->parent = parent->depth < MAX_DEPTH ? parent : parent->parent;
    child->depth = child->parent->depth + 1;
    child->sibling = child->parent->child;
    child->parent->child = child;
}

/*
 * Returns how many nodes it has used, or 0 when out of memory. A pid means its latest session in
 * the run so far, which follows both an exec and a pid that is used again.
 */
static size_t link_nodes(const struct layout *layout, const cJSON *sessions, struct node *nodes)
{
    const struct process_tree *tree = layout->tree;
    struct map numbers = {0};
    size_t count = 1;
    bool fits = true;
    const cJSON *session;
    cJSON_ArrayForEach (session, sessions) {
        if (!matches(session, tree->filter))
            continue;
        uint64_t run = hash_text(run_of(layout, session), 0);
        if (!map_get(&numbers, run)) {
            fits &= map_put(&numbers, run, count);
            nodes[count] = (struct node){.session = session};
            adopt(nodes, &nodes[count++]);
        }
        uint64_t parent = map_get(&numbers, run + json_u64(session, "ppid", 0));
        nodes[count] = (struct node){session, .likeness = likeness_of(session), .count = 1,
                                     is_running(session), weight_of(tree, session)};
        adopt(&nodes[parent ?: map_get(&numbers, run)], &nodes[count]);
        if (json_u64(session, "pid", 0))
            fits &= map_put(&numbers, run + json_u64(session, "pid", 0), count);
        count++;
    }
    map_deinit(&numbers);
    for (struct node *node = nodes + count - 1; node > nodes; node--) {
        node->parent->count += node->count;
        node->parent->running += node->running;
        node->parent->weight = MAX(node->parent->weight, node->weight);
    }
    return fits ? count : 0;
}

static int by_age(const void *first, const void *second)
{
    return COMPARE(*(struct node *const *)first, *(struct node *const *)second);
}

static int by_likeness(const void *first, const void *second)
{
    const struct node *a = *(struct node *const *)first;
    const struct node *b = *(struct node *const *)second;
    return COMPARE(a->likeness, b->likeness) ?: by_age(first, second);
}

static int by_start(const void *a, const void *b)
{
    return COMPARE(((const struct group *)a)->first, ((const struct group *)b)->first);
}

static int by_weight(const void *a, const void *b)
{
    return COMPARE(((const struct group *)b)->weight, ((const struct group *)a)->weight)
               ?: by_start(a, b);
}

static int running_first(const void *a, const void *b)
{
    return COMPARE(((const struct group *)b)->is_running, ((const struct group *)a)->is_running);
}

static int by_interest(const void *a, const void *b)
{
    return running_first(a, b) ?: by_weight(a, b);
}

static int by_recency(const void *a, const void *b)
{
    return running_first(a, b) ?: by_start(b, a);
}

static void append(struct layout *layout, struct array *array, size_t size, const void *items,
                   size_t count)
{
    layout->is_short_of_memory |= !array_append(array, size, items, count);
}

static struct array children_of(struct layout *layout, struct node *const *parents, size_t count)
{
    struct array children = {0};
    for (size_t i = 0; i < count; i++) {
        for (struct node *child = parents[i]->child; child; child = child->sibling)
            append(layout, &children, sizeof(void *), (void *)&child, 1);
    }
    return children;
}

static struct group group_of(struct node **members, size_t count)
{
    struct group group = {members, count, .first = members[0]};
    for (size_t i = 0; i < count; i++) {
        group.weight = MAX(group.weight, members[i]->weight);
        group.is_running |= members[i]->running > 0;
    }
    return group;
}

/* The groups point into `nodes`, which this puts in order. */
static struct array divide(struct layout *layout, struct node **nodes, size_t count, bool folds)
{
    struct array groups = {0};
    if (count)
        qsort((void *)nodes, count, sizeof(void *), folds ? by_likeness : by_age);
    for (size_t first = 0, end; first < count; first = end) {
        end = first + 1;
        while (folds && end < count && nodes[end]->likeness == nodes[first]->likeness)
            end++;
        struct group group = group_of(nodes + first, end - first);
        append(layout, &groups, sizeof group, &group, 1);
    }
    return groups;
}

/* Moves the members of the least interesting groups to `rest`, if there are too many. */
static void set_aside(struct layout *layout, struct array *groups, struct array *rest)
{
    if (groups->count <= MAX_SIBLING_ROWS)
        return;
    array_sort(groups, sizeof(struct group), layout->tree->sort ? by_weight : by_interest);
    for (; groups->count >= MAX_SIBLING_ROWS; groups->count--) {
        const struct group *group = ARRAY_AT(groups, struct group, groups->count - 1);
        append(layout, rest, sizeof(void *), (void *)group->members, group->count);
    }
}

/* The whole words with which all their texts begin, or else the program's name. */
static void describe_alike(const struct group *group, char text[MAX_TEXT])
{
    const char *first = text_of(group->first->session);
    size_t shared = strlen(first);
    bool differ = false;
    for (size_t i = 0; i < group->count; i++) {
        const char *other = text_of(group->members[i]->session);
        size_t same = 0;
        while (same < shared && first[same] == other[same])
            same++;
        differ |= first[same] || other[same];
        shared = same;
    }
    while (differ && shared && first[shared] != ' ')
        shared--;
    snprintf(text, MAX_TEXT, "%s x %.*s%s%s", figure_count(group->count).text, (int)shared, first,
             shared ? "" : json_text(group->first->session, "name", ""), differ ? " ..." : "");
}

static cJSON *add_row(struct layout *layout, uint64_t key, const char *branch, const char *text)
{
    cJSON *row = json_add_object(layout->rows, NULL);
    layout->is_short_of_memory |= !row;
    json_add_hex(row, "key", key);
    json_add_text(row, "branch", branch);
    json_add_text(row, "text", text);
    return row;
}

static void add_figures(cJSON *row, const struct group *group)
{
    for (const struct text_column *column = process_tree_columns; column->title; column++) {
        const cJSON *highest = NULL;
        for (size_t i = 0; i < group->count; i++) {
            const cJSON *value = json_get(group->members[i]->session, column->field);
            if (cJSON_IsNumber(value) && (!highest || value->valuedouble > highest->valuedouble))
                highest = value;
        }
        if (highest)
            json_add(row, column->field, cJSON_CreateNumber(highest->valuedouble));
    }
}

static cJSON *add_processes(struct layout *layout, const struct group *group, uint64_t key,
                            const char *branch)
{
    const cJSON *leader = group->first->session;
    bool is_complete = true;
    for (size_t i = 0; i < group->count; i++) {
        const cJSON *session = group->members[i]->session;
        is_complete &= json_flag(session, "complete");
        if (weight_of(layout->tree, session) > weight_of(layout->tree, leader))
            leader = session;
    }
    char text[MAX_TEXT];
    if (group->is_rest)
        snprintf(text, sizeof text, "%s others", figure_count(group->count).text);
    else if (group->count > 1)
        describe_alike(group, text);
    cJSON *row = add_row(layout, key, branch, group->count > 1 ? text : text_of(leader));
    json_add(row, "session", cJSON_CreateObjectReference(leader->child));
    json_add_text(row, "id", json_text(leader, "id", ""));
    json_add_text(row, "state", text_session_state(leader).text);
    json_add_flag(row, "running", is_running(leader));
    json_add_flag(row, "complete", is_complete);
    if (group->count > 1)
        json_add_u64(row, "count", group->count);
    add_figures(row, group);
    return row;
}

enum folding { FOLD_NONE, FOLD_ALIKE, FOLD_ALIKE_AND_REST };

static void add_siblings(struct layout *layout, struct node **nodes, size_t count,
                         const struct place *place, enum folding folding);

static void add_children(struct layout *layout, struct node *const *parents, size_t count,
                         const struct place *place)
{
    struct array children = children_of(layout, parents, count);
    add_siblings(layout, children.items, children.count, place,
                 layout->tree->unfolds_all ? FOLD_NONE : FOLD_ALIKE_AND_REST);
    array_deinit(&children);
}

static void add_group(struct layout *layout, const struct group *group, const struct place *above,
                      bool is_last)
{
    struct place place = *above;
    place.key = group->count == 1
                    ? hash_text(json_text(group->first->session, "id", ""), 1)
                    : hash_u64(above->key) ^ (group->is_rest ? 1 : group->first->likeness);
    struct place branch = *above;
    STRING_APPEND(branch.lines, "", "%s", is_last ? "`-" : "|-");
    STRING_APPEND(place.lines, "", "%s", is_last ? "  " : "| ");
    cJSON *row = add_processes(layout, group, place.key, branch.lines);
    bool is_unfolded =
        group->count > 1 && json_get(layout->tree->unfolded, json_text(row, "key", ""));
    json_add_flag(row, "is_unfolded", is_unfolded);
    if (is_unfolded)
        add_siblings(layout, group->members, group->count, &place,
                     group->is_rest ? FOLD_ALIKE : FOLD_NONE);
    else
        add_children(layout, group->members, group->count, &place);
}

static void add_siblings(struct layout *layout, struct node **nodes, size_t count,
                         const struct place *place, enum folding folding)
{
    struct array groups = divide(layout, nodes, count, folding != FOLD_NONE);
    struct array rest = {0};
    if (folding == FOLD_ALIKE_AND_REST)
        set_aside(layout, &groups, &rest);
    array_sort(&groups, sizeof(struct group), layout->tree->sort ? by_weight : by_start);
    for (size_t i = 0; i < groups.count; i++)
        add_group(layout, ARRAY_AT(&groups, struct group, i), place,
                  i + 1 == groups.count && !rest.count);
    if (rest.count) {
        struct group group = group_of(rest.items, rest.count);
        group.is_rest = true;
        add_group(layout, &group, place, true);
    }
    array_deinit(&rest);
    array_deinit(&groups);
}

/* `total` counts the sessions that are no longer listed too. */
static void add_run(struct layout *layout, const struct group *group, uint64_t total)
{
    struct node *run = group->members[0];
    const char *id = run_of(layout, run->session);
    struct place place = {.key = hash_text(id, 0)};
    if (total <= 1) {
        add_processes(layout, group, hash_text(json_text(run->session, "id", ""), 1), "");
        return;
    }
    char text[MAX_TEXT];
    snprintf(text, sizeof text, "%s sessions", figure_count(total).text);
    if (run->running)
        STRING_APPEND(text, ", ", "%s running", figure_count(run->running).text);
    if (total > run->count)
        STRING_APPEND(text, ", ", "%s listed", figure_count(run->count).text);
    cJSON *row = add_row(layout, place.key, "", text);
    json_add_flag(row, "is_run", true);
    json_add_text(row, "id", id);
    json_add_text(row, "state", run->running ? "running" : "ended");
    json_add_flag(row, "running", run->running);
    json_add_flag(row, "complete", true);
    add_children(layout, &run, 1, &place);
}

static void add_runs(struct layout *layout, struct node *root, const cJSON *list)
{
    const struct process_tree *tree = layout->tree;
    struct map totals = {0};
    const cJSON *run;
    cJSON_ArrayForEach (run, json_get(list, "runs"))
        layout->is_short_of_memory |= !map_put(&totals, hash_text(json_text(run, "id", ""), 0),
                                               json_u64(run, "session_count", 0) ?: 1);
    struct array runs = children_of(layout, &root, 1);
    struct array groups = divide(layout, runs.items, runs.count, false);
    array_sort(&groups, sizeof(struct group),
               tree->sort           ? by_weight
               : tree->newest_first ? by_recency
                                    : by_start);
    ARRAY_EACH (&groups, const struct group, group) {
        const char *id = json_text(group->first->session, "run", "");
        uint64_t total = tree->filter ? 0 : map_get(&totals, hash_text(id, 0));
        add_run(layout, group, MAX(total, group->first->count));
    }
    array_deinit(&groups);
    array_deinit(&runs);
    map_deinit(&totals);
}

cJSON *process_tree_rows(const cJSON *list, const struct process_tree *tree)
{
    const cJSON *sessions = json_get(list, "sessions");
    struct node *nodes = calloc(2 * (size_t)cJSON_GetArraySize(sessions) + 1, sizeof *nodes);
    /* A recording of an earlier version is one run, but has no number for it. */
    bool is_old = cJSON_IsNull(json_get(cJSON_GetArrayItem(json_get(list, "runs"), 0), "id"));
    struct layout layout = {tree, is_old ? "run" : NULL, cJSON_CreateArray(), false};
    if (nodes && link_nodes(&layout, sessions, nodes))
        add_runs(&layout, nodes, list);
    else
        layout.is_short_of_memory = true;
    free(nodes);
    if (!layout.is_short_of_memory)
        return layout.rows;
    cJSON_Delete(layout.rows);
    return NULL;
}
