/* The report `stats`: the records of a .mlpd file, or the events of a recording of our own. */
#include "clients/mprof-report/mprof.h"
#include "protocol/frame.h"

#include <inttypes.h>

static const struct {
    uint8_t first_byte;
    const char *type, *subtype;
} records[] = {
    {0x00, "ALLOC", "ALLOC_NO_BT"},
    {0x10, "ALLOC", "ALLOC_BT"},
    {0x11, "GC", "GC_EVENT"},
    {0x21, "GC", "GC_RESIZE"},
    {0x31, "GC", "GC_MOVE"},
    {0x41, "GC", "GC_HANDLE_CREATED"},
    {0x51, "GC", "GC_HANDLE_DESTROYED"},
    {0x61, "GC", "GC_HANDLE_CREATED_BT"},
    {0x71, "GC", "GC_HANDLE_DESTROYED_BT"},
    {0x81, "GC", "GC_FINALIZE_START"},
    {0x91, "GC", "GC_FINALIZE_END"},
    {0xa1, "GC", "GC_FINALIZE_OBJECT_START"},
    {0xb1, "GC", "GC_FINALIZE_OBJECT_END"},
    {0x22, "METADATA", "END_LOAD"},
    {0x42, "METADATA", "END_UNLOAD"},
    {0x13, "METHOD", "LEAVE"},
    {0x23, "METHOD", "ENTER"},
    {0x33, "METHOD", "EXC_LEAVE"},
    {0x43, "METHOD", "JIT"},
    {0x04, "EXCEPTION", "THROW_NO_BT"},
    {0x84, "EXCEPTION", "THROW_BT"},
    {0x14, "EXCEPTION", "CLAUSE"},
    {0x05, "MONITOR", "MONITOR_NO_BT"},
    {0x85, "MONITOR", "MONITOR_BT"},
    {0x06, "HEAP", "HEAP_START"},
    {0x16, "HEAP", "HEAP_END"},
    {0x26, "HEAP", "HEAP_OBJECT"},
    {0x36, "HEAP", "HEAP_ROOT"},
    {0x07, "SAMPLE", "SAMPLE_HIT"},
    {0x17, "SAMPLE", "SAMPLE_USYM"},
    {0x27, "SAMPLE", "SAMPLE_UBIN"},
    {0x37, "SAMPLE", "SAMPLE_COUNTERS_DESC"},
    {0x47, "SAMPLE", "SAMPLE_COUNTERS"},
    {0x18, "RUNTIME", "JITHELPER"},
    {0x09, "COVERAGE", "COVERAGE_ASSEMBLY"},
    {0x19, "COVERAGE", "COVERAGE_METHOD"},
    {0x29, "COVERAGE", "COVERAGE_STATEMENT"},
    {0x39, "COVERAGE", "COVERAGE_CLASS"},
    {0x0a, "META", "SYNC_POINT"},
    {0x1a, "META", "AOT_ID"},
};

static void write_totals(FILE *out, uint64_t buffers, unsigned header_size)
{
    mprof_heading(out, "Mlpd statistics");
    fprintf(out, "\tBuffer count %" PRIu64 "\toverhead %" PRIu64 " (%u bytes per header)\n",
            buffers, buffers * header_size, header_size);
    mprof_heading(out, "Event details:");
}

static void write_row(FILE *out, const char *type, const char *subtype,
                      struct mlpd_record_stats stats)
{
    fprintf(out,
            "\t%16s\t%26s\tcount %6" PRIu64 "\tmin %3" PRIu64 "\tmax %6" PRIu64 "\tbytes %" PRIu64
            "\n",
            type, subtype, stats.count, stats.min, stats.max, stats.bytes);
}

static void write_records(FILE *out, const struct mlpd_facts *facts)
{
    write_totals(out, facts->buffers, MLPD_BUFFER_HEADER_SIZE);
    for (size_t i = 0; i < ARRAY_SIZE(records); i++) {
        char type[32];
        char subtype[48];
        snprintf(type, sizeof type, "TYPE_%s", records[i].type);
        snprintf(subtype, sizeof subtype, "TYPE_%s", records[i].subtype);
        if (facts->records[records[i].first_byte].count)
            write_row(out, type, subtype, facts->records[records[i].first_byte]);
    }
}

static void write_events(struct mprof *mprof)
{
    cJSON *params = cJSON_CreateObject();
    cJSON *answer = cJSON_CreateObject();
    json_add_text(params, "reports", "stats");
    mprof->query.out_of_memory |= query_ask(query_find("report"), mprof->query.profile, params,
                                            &(struct error){""}, answer) < 0;
    const cJSON *stats = json_get(answer, "stats");
    write_totals(mprof->out, json_u64(stats, "blocks", 0), FRAME_HEADER_SIZE);
    const cJSON *kind;
    cJSON_ArrayForEach (kind, json_get(stats, "kinds"))
        write_row(mprof->out, "TAPLINE", json_text(kind, "name", ""),
                  (struct mlpd_record_stats){json_u64(kind, "count", 0), json_u64(kind, "bytes", 0),
                                             json_u64(kind, "min", 0), json_u64(kind, "max", 0)});
    cJSON_Delete(answer);
    cJSON_Delete(params);
}

void mprof_write_stats(struct mprof *mprof)
{
    if (mprof->facts)
        write_records(mprof->out, mprof->facts);
    else
        write_events(mprof);
}
