#include "decode/report/text/suppressions.h"

void text_write_suppressions(const struct text *text, const cJSON *owner)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, json_get(owner, "suppressions")) {
        uint64_t behind = json_u64(item, "count", 0) - json_u64(item, "matched_count", 0);
        text_wrap(text, "  ", "%s by %s (%s)%s%s%s", figure_amount(item, "", "block").text,
                  json_text(item, "name", ""), json_text(item, "source", ""),
                  behind ? ", with " : "", behind ? figure_counted(behind, "block").text : "",
                  behind ? " that its matches point to" : "");
    }
}
