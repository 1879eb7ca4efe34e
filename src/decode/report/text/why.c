/* The answer to `why` as text. */
#include "decode/report/text/heapshots.h"
#include "decode/report/text/session.h"

#include <inttypes.h>
#include <limits.h>

static void write_path(const struct text *text, const cJSON *path, const char *noun)
{
    const cJSON *root = json_get(path, "root");
    const char *name = json_text(root, "name", "");
    char offset[32] = "";
    if (json_u64(root, "offset", 0))
        snprintf(offset, sizeof offset, "+0x%" PRIx64, json_u64(root, "offset", 0));
    text_heading(text, "%s%s%s(%s root) keeps %s", name, offset, *name ? " " : "",
                 json_text(root, "kind", ""), figure_amount(path, "", noun).text);
    const cJSON *step;
    cJSON_ArrayForEach (step, json_get(path, "steps")) {
        if (json_get(step, "skipped_before"))
            text_line(text, "     ... %s more", figure_count_in(step, "skipped_before").text);
        char lead[128];
        snprintf(lead, sizeof lead, "  -> %.18s  %9s  ", json_text(step, "address", ""),
                 figure_bytes_in(step, "bytes").text);
        text_write_identity(text, lead, step);
        if (json_u64(step, "repeats", 1) > 1)
            text_line(text, "     ... %s more of the same",
                      figure_count(json_u64(step, "repeats", 1) - 1).text);
    }
}

void text_write_why(const struct text *text, const cJSON *why)
{
    bool is_managed = json_flag(why, "managed");
    const char *noun = is_managed ? "object" : "block";
    text_wrap(text, "", "%s: %s in heapshot %" PRIu64 ", at %s", json_text(why, "subject", ""),
              figure_amount(why, "", noun).text, json_u64(why, "heapshot", 0),
              figure_duration_in(why, "time_ns").text);
    text_write_scope(text, json_get(why, "session"));
    if (json_u64(why, "unreachable_count", 0))
        text_wrap(text, "",
                  is_managed ? "The runtime reported no root for %s."
                             : "Leaked: %s unreachable from any root.",
                  figure_amount(why, "unreachable_", noun).text);
    if (json_u64(why, "suppressed_count", 0))
        text_wrap(text, "", "Suppressed: %s, which no root keeps.",
                  figure_amount(why, "suppressed_", noun).text);
    if (json_u64(why, "inherited_count", 0))
        text_wrap(text, "", "Inherited from the parent: %s, which no root keeps.",
                  figure_amount(why, "inherited_", noun).text);
    if (json_text(why, "warning", NULL))
        text_wrap(text, "Warning: ", "%s", json_text(why, "warning", ""));
    const cJSON *path;
    cJSON_ArrayForEach (path, json_get(why, "paths"))
        write_path(text, path, noun);
    if (cJSON_GetArraySize(json_get(why, "referrers")))
        text_heading(text, "References");
    text_write_referrers(text, json_get(why, "referrers"), INT_MAX);
}
