/* The table of reports, and those that list facts about the process. */
#include "clients/mprof-report/mprof.h"
#include "decode/profile/managed/code.h"
#include "decode/profile/process.h"
#include "decode/profile/stacks.h"
#include "decode/profile/texts.h"

#include <inttypes.h>
#include <time.h>

/* A recording of our own is described as if the newest log profiler had written it. */
static struct mlpd_header header_of(const struct mprof *mprof)
{
    if (mprof->facts)
        return mprof->facts->header;
    const struct profile *profile = mprof->query.profile;
    const struct process_row *row = &profile->process->row;
    struct mlpd_header header = {.major = 3,
                                 .version = MLPD_NEWEST_VERSION,
                                 .started_unix_ms = row->started_unix_ms,
                                 .pid = row->pid,
                                 .architecture = "x86-64",
                                 .system = "linux"};
    snprintf(header.arguments, sizeof header.arguments, "%s", texts_get(profile, row->command));
    return header;
}

static void write_header(struct mprof *mprof)
{
    struct mlpd_header header = header_of(mprof);
    FILE *out = mprof->out;
    mprof_heading(out, "Mono log profiler data");
    mprof_print(out, "\t", "Profiler version: %d.%d", header.major, header.minor);
    mprof_print(out, "\t", "Data version: %d", header.version);
    mprof_print(out, "\t", "Arguments: %s", header.arguments);
    mprof_print(out, "\t", "Architecture: %s", header.architecture);
    mprof_print(out, "\t", "Operating system: %s", header.system);
    mprof_print(out, "\t", "Mean timer overhead: %" PRIu64 " nanoseconds",
                header.timer_overhead_ns);
    char date[64] = "";
    struct tm local;
    if (localtime_r(&(time_t){(time_t)(header.started_unix_ms / 1000)}, &local))
        strftime(date, sizeof date, "%a %b %e %T %Y", &local);
    mprof_print(out, "\t", "Program startup: %s", date);
    if (header.pid)
        mprof_print(out, "\t", "Program ID: %" PRIu64, header.pid);
    if (header.port)
        mprof_print(out, "\t", "Server listening on: %" PRIu64, header.port);
}

static void write_jit(struct mprof *mprof)
{
    const struct code *code = profile_part(mprof->query.profile, &code_part);
    struct code_figures helpers = {0};
    for (size_t kind = 0; kind < CODE_BUFFER_KINDS; kind++) {
        helpers.count += code->totals.buffers[kind].count;
        helpers.bytes += code->totals.buffers[kind].bytes;
    }
    mprof_heading(mprof->out, "JIT summary");
    mprof_print(mprof->out, "\t", "Compiled methods: %" PRIu64, code->totals.methods.count);
    mprof_print(mprof->out, "\t", "Generated code size: %" PRIu64, code->totals.methods.bytes);
    mprof_print(mprof->out, "\t", "JIT helpers: %" PRIu64, helpers.count);
    mprof_print(mprof->out, "\t", "JIT helpers code size: %" PRIu64, helpers.bytes);
}

static void write_handles(struct mprof *mprof, const struct gc_totals *totals)
{
    static const char *const names[HANDLE_KINDS] = {"weak", "weaktrack", "normal", "pinned"};
    struct traces traces = {.mprof = mprof};
    MAP_EACH (&mprof->tally.handle_stacks, entry)
        traces_add(&traces, entry->key % TALLY_HANDLE_SUBJECTS,
                   stacks_id(mprof->query.profile->stacks, entry->key / TALLY_HANDLE_SUBJECTS),
                   entry->value);
    for (size_t kind = 0; kind < HANDLE_KINDS; kind++) {
        if (!totals->handles[kind].max_live)
            continue;
        mprof_print(mprof->out, "\t",
                    "GC handles %s: created: %" PRIu64 ", destroyed: %" PRIu64 ", max: %" PRIu64,
                    names[kind], totals->handles[kind].created, totals->handles[kind].freed,
                    totals->handles[kind].max_live);
        traces_write(&traces, tally_handle_subject(kind, true), "created");
        traces_write(&traces, tally_handle_subject(kind, false), "destroyed");
    }
    traces_deinit(&traces);
}

static void write_gc(struct mprof *mprof)
{
    const struct gc *gc = profile_part(mprof->query.profile, &gc_part);
    mprof_heading(mprof->out, "GC summary");
    mprof_print(mprof->out, "\t", "GC resizes: %" PRIu64, gc->totals.resizes);
    mprof_print(mprof->out, "\t", "Max heap size: %" PRIu64, gc->totals.max_heap_bytes);
    mprof_print(mprof->out, "\t", "Object moves: %" PRIu64, mprof->tally.moves);
    for (size_t generation = 0; generation < GC_GENERATIONS; generation++) {
        const struct durations *all = &mprof->tally.collections[generation];
        uint64_t count = gc->totals.collections[generation];
        if (count)
            mprof_print(mprof->out, "\t",
                        "Gen%zu collections: %" PRIu64 ", max time: %" PRIu64
                        "us, total time: %" PRIu64 "us, average: %" PRIu64 "us",
                        generation, count, all->max_ns / 1000, all->total_ns / 1000,
                        all->total_ns / count / 1000);
    }
    write_handles(mprof, &gc->totals);
}

/* Newest first. */
static void write_units(const struct mprof *mprof, enum unit_kind kind)
{
    const struct profile *profile = mprof->query.profile;
    const struct code *code = profile_part(profile, &code_part);
    for (size_t i = code->units.count; i--;) {
        const struct unit_row *unit = ARRAY_AT(&code->units, struct unit_row, i);
        const char *name = texts_get(profile, unit->name);
        if (unit->kind != kind)
            continue;
        if (kind == UNIT_DOMAIN)
            mprof_print(mprof->out, "\t", "Domain: %s, friendly name: \"%s\"",
                        mprof_pointer(unit->id).text, name);
        else if (kind == UNIT_CONTEXT)
            mprof_print(mprof->out, "\t", "Context: %s, domain: %s", mprof_pointer(unit->id).text,
                        mprof_pointer(unit->parent).text);
        else if (mprof->options->verbose)
            mprof_print(mprof->out, "\t\t", "%s", name);
    }
}

static void write_metadata(struct mprof *mprof)
{
    const struct code *code = profile_part(mprof->query.profile, &code_part);
    mprof_heading(mprof->out, "Metadata summary");
    mprof_print(mprof->out, "\t", "Loaded images: %" PRIu64, code->totals.loads[UNIT_IMAGE]);
    write_units(mprof, UNIT_IMAGE);
    mprof_print(mprof->out, "\t", "Loaded assemblies: %" PRIu64, code->totals.loads[UNIT_ASSEMBLY]);
    write_units(mprof, UNIT_ASSEMBLY);
}

static void write_domains(struct mprof *mprof)
{
    mprof_heading(mprof->out, "Domain summary");
    write_units(mprof, UNIT_DOMAIN);
}

static void write_contexts(struct mprof *mprof)
{
    mprof_heading(mprof->out, "Context summary");
    write_units(mprof, UNIT_CONTEXT);
}

static void write_threads(struct mprof *mprof)
{
    mprof_heading(mprof->out, "Thread summary");
    for (size_t id = mprof->tally.threads.count; id--;) {
        const struct tally_thread *thread =
            ARRAY_AT(&mprof->tally.threads, struct tally_thread, id);
        if (thread->name)
            mprof_print(mprof->out, "\t", "Thread: %s, name: \"%s\"",
                        mprof_pointer(thread->tid).text, thread->name);
    }
}

static void write_coverage(struct mprof *mprof)
{
    mprof_print(mprof->out, "",
                "Coverage is not reported from this file; Mono records it with "
                "--profile=coverage.");
}

const struct mprof_report *mprof_next_report(const char **list)
{
    static const struct mprof_report reports[] = {
        {"header", write_header},
        {"jit", write_jit},
        {"gc", write_gc},
        {"sample", mprof_write_samples},
        {"alloc", mprof_write_allocations},
        {"call", mprof_write_calls},
        {"metadata", write_metadata},
        {"exception", mprof_write_exceptions},
        {"monitor", mprof_write_monitors},
        {"thread", write_threads},
        {"domain", write_domains},
        {"context", write_contexts},
        {"heapshot", mprof_write_heapshots},
        {"counters", mprof_write_counters},
        {"coverage", write_coverage},
        {"stats", mprof_write_stats},
    };
    size_t length = strcspn(*list, ",");
    for (size_t i = 0; i < ARRAY_SIZE(reports); i++) {
        if (strlen(reports[i].name) == length && strncmp(*list, reports[i].name, length) == 0) {
            *list += length + strspn(*list + length, ", ");
            return &reports[i];
        }
    }
    return NULL;
}
