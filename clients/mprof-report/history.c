/* The lines of --track and --find. */
#include "clients/mprof-report/mprof.h"

#include <inttypes.h>

static void write_stack(FILE *out, const cJSON *stack)
{
    /* The first item's `prev` is the last. */
    const cJSON *first = stack ? stack->child : NULL;
    for (const cJSON *frame = first ? first->prev : NULL; frame;
         frame = frame == first ? NULL : frame->prev)
        mprof_print(out, "\t", "%.*s", MPROF_PLAIN(json_text(frame, "function", "")));
}

static void write_life(FILE *out, const struct mprof_options *options, const cJSON *object)
{
    const char *address = "";
    const cJSON *step;
    cJSON_ArrayForEach (step, json_get(object, "events")) {
        const char *kind = json_text(step, "event", "");
        const char *from = address;
        address = json_text(step, "address", "");
        if (strcmp(kind, "moved") == 0)
            mprof_print(out, "", "Object %s moved to %s", from, address);
        if (strcmp(kind, "allocated") != 0)
            continue;
        mprof_print(out, "", "Object %s created (%.*s, %" PRIu64 " bytes) at %.3f secs.", address,
                    MPROF_PLAIN(json_text(object, "type", "(unknown)")), json_u64(step, "size", 0),
                    (double)json_u64(step, "time_ns", 0) / 1e9);
        if (options->traces)
            write_stack(out, json_get(step, "stack"));
    }
    const cJSON *referrer;
    cJSON_ArrayForEach (referrer, json_get(json_get(object, "referrers"), "list")) {
        if (!json_get(referrer, "root"))
            mprof_print(out, "", "Object %s referenced from %s (%.*s).", address,
                        json_text(referrer, "address", ""),
                        MPROF_PLAIN(json_text(referrer, "type", "")));
    }
}

bool mprof_write_history(FILE *out, const struct mprof_options *options, const cJSON *answer)
{
    const cJSON *objects = json_get(json_get(answer, "history"), "objects");
    const cJSON *object;
    cJSON_ArrayForEach (object, objects)
        write_life(out, options, object);
    return objects && objects->child;
}
