/* The lives of the objects that --track and --find picked, as text. */
#include "decode/report/text/text.h"

#include <inttypes.h>
#include <string.h>

enum { STACK_INDENT = 16 };

static void write_event(const struct text *text, const cJSON *event)
{
    const char *kind = json_text(event, "event", "");
    const char *address = json_text(event, "address", "");
    char line[160];
    if (json_get(event, "stack"))
        snprintf(line, sizeof line, "%.16s at %.20s, %s bytes, by thread %" PRIu64, kind, address,
                 figure_count_in(event, "size").text, json_u64(event, "thread", 0));
    else if (strcmp(kind, "freed") == 0)
        snprintf(line, sizeof line, "freed by thread %" PRIu64, json_u64(event, "thread", 0));
    else
        snprintf(line, sizeof line,
                 strcmp(kind, "moved") == 0       ? "moved to %.20s"
                 : strcmp(kind, "found") == 0     ? "first seen, at %.20s"
                 : strcmp(kind, "collected") == 0 ? "collected by now, at %.20s"
                                                  : "freed unseen: %.20s was given out again",
                 address);
    text_line(text, "  %9.4f s  %s", (double)json_u64(event, "time_ns", 0) / 1e9, line);
    text_stack(text, STACK_INDENT, json_get(event, "stack"));
}

static void write_referrers(const struct text *text, const cJSON *referrers)
{
    if (!cJSON_IsObject(referrers))
        return;
    uint64_t count = json_u64(referrers, "count", 0);
    text_line(text, "  In heapshot %" PRIu64 " it has %s", json_u64(referrers, "heapshot", 0),
              figure_counted(count, "referrer").text);
    const cJSON *item;
    cJSON_ArrayForEach (item, json_get(referrers, "list")) {
        char lead[64];
        snprintf(lead, sizeof lead, "    %.20s from ", json_text(item, "address", ""));
        if (json_get(item, "root"))
            text_line(text, "    root (%s) %s", json_text(item, "root", ""),
                      json_text(item, "name", ""));
        else if (json_get(item, "type"))
            text_line(text, "    %s %s", json_text(item, "address", ""),
                      json_text(item, "type", ""));
        else
            text_frame(text, lead, item);
    }
}

static void write_object(const struct text *text, const cJSON *object)
{
    const cJSON *events = json_get(object, "events");
    uint64_t left_out = json_u64(object, "event_count", 0) - (uint64_t)cJSON_GetArraySize(events);
    text_heading(text, "%s  %s  %s", json_text(object, "address", ""),
                 figure_bytes_in(object, "size").text, json_text(object, "type", "block"));
    const cJSON *event;
    cJSON_ArrayForEach (event, events) {
        if (!event->next && left_out)
            text_line(text, "%15s(%s more; --limit 0 shows all)", "", figure_count(left_out).text);
        write_event(text, event);
    }
    if (json_u64(object, "died_ns", JSON_UNKNOWN) == JSON_UNKNOWN)
        text_line(text, "%15snot seen to die", "");
    write_referrers(text, json_get(object, "referrers"));
}

static void write_details(const struct text *text, const cJSON *report)
{
    const cJSON *history = json_get(report, "history");
    if (!history)
        return;
    const cJSON *objects = json_get(history, "objects");
    uint64_t count = json_u64(history, "count", 0);
    text_line(text, "%s matched%s", figure_counted(count, "object").text,
              count > (uint64_t)cJSON_GetArraySize(objects)
                  ? "; these are the first, and --limit 0 shows all"
                  : "");
    const cJSON *object;
    cJSON_ArrayForEach (object, objects)
        write_object(text, object);
}

const struct text_section history_text = {.details = write_details};
