/* The sections `jit` and `loaded`. */
#include "decode/profile/managed/code.h"

#include "decode/profile/texts.h"
#include "decode/query/managed/managed.h"
#include "decode/query/report.h"

static void add_figures(cJSON *out, const struct code_figures *figures)
{
    json_add_u64(out, "count", figures->count);
    json_add_u64(out, "bytes", figures->bytes);
}

static void add_buffers(const struct code_totals *totals, cJSON *list)
{
    /* By MonoProfilerCodeBufferType. */
    static const char *const names[CODE_BUFFER_KINDS] = {"method",
                                                         "method trampoline",
                                                         "unbox trampoline",
                                                         "interface trampoline",
                                                         "generics trampoline",
                                                         "specific trampoline",
                                                         "helper",
                                                         "monitor",
                                                         "delegate invoke",
                                                         "exception handling"};
    for (size_t kind = 0; kind < CODE_BUFFER_KINDS; kind++) {
        if (!totals->buffers[kind].count)
            continue;
        cJSON *item = json_add_object(list, NULL);
        json_add_text(item, "name", names[kind] ? names[kind] : "(unknown)");
        add_figures(item, &totals->buffers[kind]);
    }
}

static void add_jit(struct query *query, cJSON *report)
{
    cJSON *out = managed_add_section(query, report, "jit", 0);
    if (!out)
        return;
    const struct code *code = profile_part(query->profile, &code_part);
    add_figures(out, &code->totals.methods);
    json_add_nonzero(out, "compile_ns", code->totals.methods.compile_ns);
    struct array methods = {0};
    for (size_t location = 0; location < code->methods.count; location++) {
        const struct code_figures *row = ARRAY_AT(&code->methods, struct code_figures, location);
        if (row->count)
            ranked_add(query, &methods,
                       (struct ranked){row->bytes, managed_method(query, location), row});
    }
    ranked_sort(&methods, query->limit);
    cJSON *list = json_add_array(out, "methods");
    ARRAY_EACH (&methods, const struct ranked, method) {
        cJSON *item = json_add_object(list, NULL);
        json_add_text(item, "name", method->name);
        const struct code_figures *figures = method->row;
        add_figures(item, figures);
        json_add_nonzero(item, "compile_ns", figures->compile_ns);
    }
    array_deinit(&methods);
    add_buffers(&code->totals, json_add_array(out, "buffers"));
}

static void add_loaded(struct query *query, cJSON *report)
{
    static const char *const keys[UNIT_KINDS] = {"images", "assemblies", "domains", "contexts"};
    cJSON *out = managed_add_section(query, report, "loaded", 0);
    const struct code *code = profile_part(query->profile, &code_part);
    for (size_t kind = 0; out && kind < UNIT_KINDS; kind++) {
        cJSON *units = json_add_object(out, keys[kind]);
        json_add_u64(units, "loads", code->totals.loads[kind]);
        json_add_u64(units, "unloads", code->totals.unloads[kind]);
        cJSON *list = json_add_array(units, "list");
        size_t shown = 0;
        ARRAY_EACH (&code->units, const struct unit_row, row) {
            if (row->kind != kind || shown++ >= query->limit)
                continue;
            cJSON *item = json_add_object(list, NULL);
            json_add_text(item, "name", texts_get(query->profile, row->name));
            json_add_hex(item, "id", row->id);
            json_add_u64(item, "time_ns", row->loaded_ns);
            json_add_flag(item, "unloaded", row->is_unloaded);
        }
    }
}

const struct report_section jit_section = {"jit", false, add_jit};
const struct report_section loaded_section = {"loaded", false, add_loaded};
