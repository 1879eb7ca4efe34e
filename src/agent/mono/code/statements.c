#include "agent/mono/code/statements.h"

#include "agent/core/stream/definitions.h"
#include "agent/mono/code/entries.h"
#include "agent/mono/tools.h"
#include "common/hash.h"

#include <mono/metadata/row-indexes.h>
#include <mono/metadata/tokentype.h>

/* Both are under the definitions lock. */
static PER_IMAGE struct map declared; /* by the method's key */
static PER_IMAGE struct map counts;   /* 1 + what was last sent, by serial and offset */

/* The runtime's callback has no argument for these. */
static THREAD_LOCAL uint64_t current_key, current_serial;
static THREAD_LOCAL bool has_met_statement;

static bool is_declared(uint64_t key)
{
    definitions_lock();
    bool found = map_get(&declared, key);
    definitions_unlock();
    return found;
}

static uint64_t key_of(MonoImage *image, uint32_t token)
{
    const char *build = mono_image_get_guid(image);
    return hash_bytes(&token, sizeof token, hash_text(build, 0));
}

static bool declare(MonoImage *image, MonoMethod *method, uint64_t key)
{
    char *name = mono_method_full_name(method, true);
    definitions_lock();
    bool is_sent = tools_put_pair((struct event){.kind = EVENT_SOURCE_METHOD, .field = {key}},
                                  mono_image_get_name(image), name) &&
                   map_put(&declared, key, 1);
    definitions_unlock();
    mono_free(name);
    return is_sent;
}

static bool put_statement(const MonoProfilerCoverageData *data, bool is_counted)
{
    bool has_line = data->file_name && *data->file_name && data->line != HIDDEN_LINE;
    return definitions_put(&(struct event){
        .kind = EVENT_STATEMENT,
        .field = {current_key, data->il_offset, has_line ? data->line : 0, is_counted},
        .text = data->file_name,
        .text_size = has_line ? strlen(data->file_name) : 0});
}

static void on_listed(MonoProfiler *unused, const MonoProfilerCoverageData *data)
{
    (void)unused;
    definitions_lock();
    if (!put_statement(data, false))
        atomic_fetch_add(&agent_control->lost_events, 1);
    definitions_unlock();
}

/* The runtime aborts when it is asked about native code, as C++/CLI makes. */
static bool has_il(const MonoTableInfo *table, int row)
{
    uint32_t flags = mono_metadata_decode_row_col(table, row, MONO_METHOD_IMPLFLAGS);
    return mono_metadata_decode_row_col(table, row, MONO_METHOD_RVA) &&
           (flags & MONO_METHOD_IMPL_ATTR_CODE_TYPE_MASK) == MONO_METHOD_IMPL_ATTR_IL;
}

void statements_list(MonoProfilerHandle handle, MonoImage *image)
{
    const MonoTableInfo *table = mono_image_get_table_info(image, MONO_TABLE_METHOD);
    for (int row = 0; row < mono_table_info_get_rows(table); row++) {
        uint32_t token = MONO_TOKEN_METHOD_DEF | (uint32_t)(row + 1);
        uint64_t key = key_of(image, token);
        if (!has_il(table, row) || is_declared(key))
            continue;
        MonoMethod *method = mono_get_method(image, token, NULL);
        if (method && declare(image, method, key)) {
            current_key = key;
            mono_profiler_get_coverage_data(handle, method, on_listed);
        } else if (method) {
            atomic_fetch_add(&agent_control->lost_events, 1);
        }
    }
}

/* What cannot be sent now is left for the next reading. */
static void put_runs(const MonoProfilerCoverageData *data)
{
    uint64_t slot = current_serial << 32 | data->il_offset;
    uint64_t known = map_get(&counts, slot);
    if (!known && !(put_statement(data, true) && map_put(&counts, slot, known = 1)))
        return;
    uint32_t sent = (uint32_t)(known - 1);
    /* Counters wrap at 32 bits. One that has fallen from lower down was overtaken by a reading. */
    if (data->counter == sent || (data->counter < sent && sent <= INT32_MAX))
        return;
    if (definitions_put(&(struct event){
            .kind = EVENT_RUNS, .field = {current_key, data->il_offset, data->counter - sent}}))
        map_put(&counts, slot, (uint64_t)data->counter + 1);
}

static void on_counted(MonoProfiler *unused, const MonoProfilerCoverageData *data)
{
    (void)unused;
    has_met_statement = true;
    definitions_lock();
    put_runs(data);
    definitions_unlock();
}

static void put_entries(const MonoMethod *method)
{
    uint64_t count = entries_take(method);
    definitions_lock();
    if (count && !(put_statement(&(MonoProfilerCoverageData){.il_offset = STATEMENT_ENTRY}, true) &&
                   definitions_put(&(struct event){
                       .kind = EVENT_RUNS, .field = {current_key, STATEMENT_ENTRY, count}})))
        entries_add(method, count);
    definitions_unlock();
}

static void on_met(MonoProfiler *unused, const MonoProfilerCoverageData *data)
{
    (void)unused, (void)data;
    has_met_statement = true;
}

bool statements_exist(MonoProfilerHandle handle, MonoMethod *method)
{
    has_met_statement = false;
    mono_profiler_get_coverage_data(handle, method, on_met);
    return has_met_statement;
}

void statements_read(MonoProfilerHandle handle, struct counted_code code)
{
    MonoImage *image = mono_class_get_image(mono_method_get_class(code.method));
    uint32_t token = mono_method_get_token(code.method);
    uint64_t key = key_of(image, token);
    if (!is_declared(key)) {
        MonoMethod *as_written = mono_get_method(image, token, NULL);
        if (!as_written || !declare(image, as_written, key))
            return;
    }
    current_key = key;
    current_serial = code.serial;
    has_met_statement = false;
    mono_profiler_get_coverage_data(handle, code.method, on_counted);
    if (!has_met_statement)
        put_entries(code.method);
}
