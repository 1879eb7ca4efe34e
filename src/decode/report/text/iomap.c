/* Unportable paths as text. */
#include "decode/report/text/text.h"

static void write_headline(const struct text *text, const cJSON *report)
{
    const cJSON *iomap = json_get(report, "iomap");
    uint64_t count = json_u64(iomap, "count", 0);
    if (cJSON_IsObject(iomap))
        text_line(text, "Paths       %s failed that would work on Windows",
                  figure_counted(count, "call").text);
}

static void write_details(const struct text *text, const cJSON *report)
{
    const cJSON *paths = json_get(json_get(report, "iomap"), "paths");
    if (cJSON_GetArraySize(paths))
        text_heading(text, "Paths that work only on Windows");
    const cJSON *item;
    cJSON_ArrayForEach (item, paths) {
        char lead[64];
        snprintf(lead, sizeof lead, "  %9s  ", figure_count_in(item, "count").text);
        text_wrap(text, lead, "%s", json_text(item, "path", ""));
        text_wrap(text, "    matches  ", "%s", json_text(item, "match", ""));
        if (!text->brief)
            text_stack(text, strlen(lead) + 2, json_get(item, "stack"));
    }
}

const struct text_section iomap_text = {write_headline, write_details};
