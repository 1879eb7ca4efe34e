#include "decode/report/text_heapshots.h"

#include <inttypes.h>

void text_write_heapshot(const struct text *text, const cJSON *shot)
{
    static const struct text_column columns[] = {
        {"BYTES", "bytes", UNIT_BYTES}, {"BLOCKS", "count", UNIT_COUNT}, {0}};
    const char *name = json_text(shot, "name", "");
    uint64_t count = json_u64(shot, "count", 0);
    uint64_t bytes = json_u64(shot, "bytes", 0);
    text_wrap(text, "", "Heapshot %" PRIu64 "%s%s%s at %s: %s in %s block%s",
              json_u64(shot, "id", 0), *name ? " (" : "", name, *name ? ")" : "",
              figure_duration(json_u64(shot, "time_ns", 0)).text, figure_bytes(bytes).text,
              figure_count(count).text, figure_plural(count));
    text_table(text, json_get(shot, "top"), columns, bytes);
}

static void write_heapshots(const struct text *text, const cJSON *report)
{
    const cJSON *shots = text->brief ? NULL : json_get(report, "heapshots");
    const cJSON *shot;
    cJSON_ArrayForEach (shot, shots) {
        fputc('\n', text->out);
        text_write_heapshot(text, shot);
    }
}

static const struct text_section heapshots_text = {90, .details = write_heapshots};
REGISTER(text_sections, heapshots_text);
