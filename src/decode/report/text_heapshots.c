#include "decode/report/text_heapshots.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

enum { ROWS_WITH_REFERRERS = 3, REFERRERS_IN_A_ROW = 3 };

struct amount {
    char text[96];
};

static struct amount amount(const cJSON *object, const char *bytes_key, const char *count_key,
                            bool is_managed)
{
    struct amount amount;
    uint64_t count = json_u64(object, count_key, 0);
    snprintf(amount.text, sizeof amount.text, "%s in %s %s%s",
             figure_bytes(json_u64(object, bytes_key, 0)).text, figure_count(count).text,
             is_managed ? "object" : "block", figure_plural(count));
    return amount;
}

static void write_identity(const struct text *text, const char *lead, const cJSON *item)
{
    if (json_get(item, "root"))
        text_line(text, "%s%s roots", lead, json_text(item, "root", ""));
    else if (json_get(item, "type"))
        text_line(text, "%s%s", lead, json_text(item, "type", ""));
    else
        text_frame(text, lead, item);
}

void text_write_referrers(const struct text *text, const cJSON *referrers, int limit)
{
    const cJSON *referrer;
    cJSON_ArrayForEach (referrer, referrers) {
        if (limit-- == 0)
            return;
        char lead[64];
        snprintf(lead, sizeof lead, "  %12s from ",
                 figure_count(json_u64(referrer, "references", 0)).text);
        write_identity(text, lead, referrer);
    }
}

/* A table knows a type by the key "name". */
static void write_table(const struct text *text, const cJSON *rows,
                        const struct text_column *columns, uint64_t whole)
{
    cJSON *named = cJSON_Duplicate(rows, true);
    cJSON *row;
    cJSON_ArrayForEach (row, named)
        json_add_text(row, "name", json_text(row, "type", ""));
    text_table(text, named, columns, whole);
    cJSON_Delete(named);
}

static void write_verdict(const struct text *text, const char *lead, const cJSON *shot)
{
    const char *moment = json_flag(shot, "at_exit") ? " at exit" : "";
    if (json_u64(shot, "unreachable_count", 0))
        text_wrap(text, lead, "%s unreachable%s: %s directly, %s indirectly",
                  amount(shot, "unreachable_bytes", "unreachable_count", false).text, moment,
                  figure_bytes(json_u64(shot, "direct_bytes", 0)).text,
                  figure_bytes(json_u64(shot, "indirect_bytes", 0)).text);
    else if (json_get(shot, "leaks"))
        text_wrap(text, lead, "no block was found unreachable%s", moment);
}

static void write_leaks(const struct text *text, const cJSON *shot)
{
    static const struct text_column columns[] = {{"BYTES", "unreachable_bytes", UNIT_BYTES},
                                                 {"BLOCKS", "unreachable_count", UNIT_COUNT},
                                                 {"DIRECT", "direct_bytes", UNIT_BYTES},
                                                 {0}};
    if (!cJSON_GetArraySize(json_get(shot, "leaks")))
        return;
    text_heading(text, "Leaked: nothing can reach these");
    text_table(text, json_get(shot, "leaks"), columns, json_u64(shot, "unreachable_bytes", 0));
}

static void write_retainers(const struct text *text, const cJSON *shot)
{
    static const struct text_column columns[] = {
        {"RETAINED", "retained_bytes", UNIT_BYTES}, {"OWN", "bytes", UNIT_BYTES}, {0}};
    if (!cJSON_GetArraySize(json_get(shot, "retainers")))
        return;
    text_heading(text, "Retained: what would go with these");
    write_table(text, json_get(shot, "retainers"), columns, json_u64(shot, "bytes", 0));
}

static void write_shot(const struct text *text, const cJSON *shot, bool in_full)
{
    const cJSON *groups = json_get(shot, "groups");
    bool is_managed = json_get(cJSON_GetArrayItem(groups, 0), "type");
    const struct text_column columns[] = {{"BYTES", "bytes", UNIT_BYTES},
                                          {is_managed ? "OBJECTS" : "BLOCKS", "count", UNIT_COUNT},
                                          {0}};
    const char *name = json_text(shot, "name", "");
    uint64_t pause_ns = json_u64(shot, "pause_ns", 0);
    text_wrap(text, "", "Heapshot %" PRIu64 "%s%s%s at %s: %s%s%s", json_u64(shot, "id", 0),
              *name ? " (" : "", name, *name ? ")" : "",
              figure_duration(json_u64(shot, "time_ns", 0)).text,
              amount(shot, "bytes", "count", is_managed).text, pause_ns ? "; paused " : "",
              pause_ns ? figure_duration(pause_ns).text : "");
    write_verdict(text, "Leaks: ", shot);
    if (json_text(shot, "warning", NULL))
        text_wrap(text, "Warning: ", "%s", json_text(shot, "warning", ""));
    if (json_is(shot, "graph", "pending"))
        text_line(text, "Its object graph has not been analysed yet.");
    const cJSON *rows = is_managed ? groups : json_get(shot, "top");
    write_table(text, rows, columns, json_u64(shot, "bytes", 0));
    if (!in_full)
        return;
    write_leaks(text, shot);
    write_retainers(text, shot);
    for (int i = 0; i < ROWS_WITH_REFERRERS; i++) {
        const cJSON *row = cJSON_GetArrayItem(rows, i);
        if (!cJSON_GetArraySize(json_get(row, "referrers")))
            continue;
        fputc('\n', text->out);
        write_identity(text, "References to ", row);
        text_write_referrers(text, json_get(row, "referrers"), REFERRERS_IN_A_ROW);
    }
}

void text_write_heapshot(const struct text *text, const cJSON *shot)
{
    write_shot(text, shot, true);
}

static const cJSON *exit_shot(const cJSON *report)
{
    const cJSON *shot;
    cJSON_ArrayForEach (shot, json_get(report, "heapshots")) {
        if (json_flag(shot, "at_exit"))
            return shot;
    }
    return NULL;
}

static void write_headline(const struct text *text, const cJSON *report)
{
    const cJSON *shot = exit_shot(report);
    write_verdict(text, "Leaks       ", shot);
    if (json_get(shot, "leaks") && json_text(shot, "warning", NULL))
        text_wrap(text, "            ", "%s", json_text(shot, "warning", ""));
}

static void write_heapshots(const struct text *text, const cJSON *report)
{
    if (text->brief) {
        write_leaks(text, exit_shot(report));
        return;
    }
    const cJSON *shot;
    cJSON_ArrayForEach (shot, json_get(report, "heapshots")) {
        fputc('\n', text->out);
        write_shot(text, shot, !shot->next);
    }
}

static const struct text_section heapshots_text = {90, write_headline, write_heapshots};
REGISTER(text_sections, heapshots_text);

static void write_path(const struct text *text, const cJSON *path, bool is_managed)
{
    const cJSON *root = json_get(path, "root");
    const char *name = json_text(root, "name", "");
    char offset[32] = "";
    if (json_u64(root, "offset", 0))
        snprintf(offset, sizeof offset, "+0x%" PRIx64, json_u64(root, "offset", 0));
    text_heading(text, "%s%s%s(%s root) keeps %s", name, offset, *name ? " " : "",
                 json_text(root, "kind", ""), amount(path, "bytes", "count", is_managed).text);
    const cJSON *step;
    cJSON_ArrayForEach (step, json_get(path, "steps")) {
        if (json_get(step, "skipped_before"))
            text_line(text, "     ... %s more",
                      figure_count(json_u64(step, "skipped_before", 0)).text);
        char lead[128];
        snprintf(lead, sizeof lead, "  -> %.18s  %9s  ", json_text(step, "address", ""),
                 figure_bytes(json_u64(step, "bytes", 0)).text);
        write_identity(text, lead, step);
        if (json_u64(step, "repeats", 1) > 1)
            text_line(text, "     ... %s more of the same",
                      figure_count(json_u64(step, "repeats", 1) - 1).text);
    }
}

void text_write_why(const struct text *text, const cJSON *why)
{
    bool is_managed = json_flag(why, "managed");
    text_wrap(text, "", "%s: %s in heapshot %" PRIu64 ", at %s", json_text(why, "subject", ""),
              amount(why, "bytes", "count", is_managed).text, json_u64(why, "heapshot", 0),
              figure_duration(json_u64(why, "time_ns", 0)).text);
    if (json_u64(why, "unreachable_count", 0))
        text_wrap(text, "",
                  is_managed ? "The runtime reported no root for %s."
                             : "Leaked: %s unreachable from any root.",
                  amount(why, "unreachable_bytes", "unreachable_count", is_managed).text);
    const cJSON *path;
    cJSON_ArrayForEach (path, json_get(why, "paths"))
        write_path(text, path, is_managed);
    if (cJSON_GetArraySize(json_get(why, "referrers")))
        text_heading(text, "References");
    text_write_referrers(text, json_get(why, "referrers"), INT_MAX);
}
