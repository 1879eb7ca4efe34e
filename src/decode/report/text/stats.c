#include "decode/report/text/text.h"

void text_write_stats(const struct text *text, const cJSON *report)
{
    const cJSON *stats = json_get(report, "stats");
    if (!stats)
        return;
#define ROW "  %-20s  %13s  %6s  %6s  %15s"
    text_heading(text, "Events, and their encoded sizes in bytes");
    text_line(text, ROW, "KIND", "COUNT", "MIN", "MAX", "BYTES");
    const cJSON *kind;
    cJSON_ArrayForEach (kind, json_get(stats, "kinds"))
        text_line(text, ROW, json_text(kind, "name", ""), figure_count_in(kind, "count").text,
                  figure_count_in(kind, "min").text, figure_count_in(kind, "max").text,
                  figure_count_in(kind, "bytes").text);
    text_line(text, ROW, "all events", figure_count_in(stats, "events").text, "", "",
              figure_count_in(stats, "bytes").text);
    text_line(text, ROW, "block overhead", figure_count_in(stats, "blocks").text, "", "",
              figure_count_in(stats, "block_overhead_bytes").text);
    text_line(text, ROW, "compressed", "", "", "", figure_count_in(stats, "compressed_bytes").text);
}
