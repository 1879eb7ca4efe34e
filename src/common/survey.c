#include "common/survey.h"

#include "common/glibc/malloc.h"
#include "common/glibc/threads.h"
#include "common/io.h"
#include "common/linux.h"
#include "common/macros.h"
#include "common/procfs/status.h"
#include "common/strings.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define KIB UINT64_C(1024)
#define MAX_GUARD_BYTES (KIB * KIB)
#define MIN_PIECE_BYTES (128 * KIB)
/* Reading a page map takes time by size, so a vast and nearly empty mapping stays in one piece. */
#define SPARSE_BYTES (4 * KIB * KIB * KIB)

enum { SPARSE_RATIO = 256, PIECES_PER_MAPPING = 128, TOLERANCE_RATIO = 64 };

struct mapping {
    struct survey_piece whole;
    bool is_anonymous, is_writable, is_inaccessible;
};

struct survey {
    struct survey_buffers *buffers;
    survey_taker *take;
    void *context;
    int pagemap;
    int memory; /* -1 unless the process has several threads */
    uint64_t total_bytes;
    struct mapping previous, current;
};

static enum survey_area area_of_name(const char *name, bool is_private_data)
{
    if (string_starts_with(name, "/memfd:tapline") || strstr(name, "/libtapline-agent"))
        return AREA_AGENT;
    if (string_starts_with(name, "[heap]"))
        return AREA_ARENA;
    if (string_starts_with(name, "[stack"))
        return AREA_STACK;
    if (!*name || string_starts_with(name, "[anon:"))
        return AREA_ANONYMOUS;
    if (*name != '/' || string_starts_with(name, "/memfd:") || string_starts_with(name, "/dev/") ||
        string_starts_with(name, "/SYSV"))
        return AREA_SHARED;
    return is_private_data ? AREA_GLOBALS : AREA_FILE;
}

/* 0 if it cannot be read. */
static uint64_t page_entry(const struct survey *survey, uint64_t address)
{
    uint64_t entry = 0;
    off_t offset = (off_t)(address / PAGE_BYTES * sizeof entry);
    return pread(survey->pagemap, &entry, sizeof entry, offset) > 0 ? entry : 0;
}

/* Fills the buffer of pages from `address` on, and returns how many it got. */
static size_t read_pages(const struct survey *survey, uint64_t address, uint64_t end)
{
    uint64_t *pages = survey->buffers->pages;
    uint64_t wanted = MIN((end - address) / PAGE_BYTES, ARRAY_SIZE(survey->buffers->pages));
    ssize_t size = wanted ? pread(survey->pagemap, pages, wanted * sizeof *pages,
                                  (off_t)(address / PAGE_BYTES * sizeof *pages))
                          : 0;
    return size > 0 ? (size_t)size / sizeof *pages : 0;
}

static bool is_sparse(const struct survey_piece *piece)
{
    return piece->size >= SPARSE_BYTES + SPARSE_RATIO * piece->resident_bytes;
}

/* The part of a piece from `start` on. */
static struct survey_piece upper_part(const struct survey *survey, const struct survey_piece *whole,
                                      uint64_t start)
{
    uint64_t end = whole->address + whole->size;
    struct survey_piece part = {start, end - start, whole->resident_bytes, whole->area};
    if (start == whole->address)
        return part;
    uint64_t present_bytes = 0;
    for (size_t count; !is_sparse(&part) && (count = read_pages(survey, start, end));
         start += count * PAGE_BYTES) {
        for (size_t i = 0; i < count; i++)
            present_bytes += survey->buffers->pages[i] & LINUX_PAGE_PRESENT ? PAGE_BYTES : 0;
    }
    part.resident_bytes = MIN(present_bytes, whole->resident_bytes);
    return part;
}

/* Where the kernel has no bit for a guard region, the flag that MAP_STACK sets has to do. */
static bool starts_with_guard(const struct survey *survey, const char *flags)
{
    uint64_t entry = page_entry(survey, survey->current.whole.address);
    return entry & LINUX_PAGE_SWAPPED && (entry & LINUX_PAGE_GUARD || strstr(flags, " nh"));
}

/* Where the thread's memory that ends at `end` begins, by its control block; 0 if there is none. */
static uint64_t start_of_stack(const struct survey *survey, uint64_t end)
{
    uint64_t *words = survey->buffers->pages;
    uint64_t page = end - PAGE_BYTES;
    /* Reading a page that is not resident would make it so. */
    if (survey->memory < 0 || !(page_entry(survey, page) & LINUX_PAGE_PRESENT) ||
        pread(survey->memory, words, PAGE_BYTES, (off_t)page) != PAGE_BYTES)
        return 0;
    for (size_t at = 0; at + GLIBC_CONTROL_BLOCK_SEARCHED < PAGE_BYTES;
         at += GLIBC_CONTROL_BLOCK_ALIGNMENT) {
        const uint64_t *block = words + at / sizeof *words;
        if (!glibc_is_control_block((const void *)block, page + at))
            continue;
        for (size_t i = 0; i < GLIBC_CONTROL_BLOCK_SEARCHED / sizeof *block; i++) {
            uint64_t start = glibc_stack_start(block + i, page + at, 0);
            if (start && start + block[i + 1] == end)
                return start & -(uint64_t)PAGE_BYTES;
        }
    }
    return 0;
}

/* Stacks without a guard are joined with each other, and with what lies below them. */
static uint64_t start_of_stacks(const struct survey *survey, const struct survey_piece *whole)
{
    uint64_t start = whole->address + whole->size;
    for (uint64_t lower; start > whole->address && (lower = start_of_stack(survey, start));)
        start = lower;
    return MAX(start, whole->address);
}

/* An anonymous mapping has no name, but its flags and what lies just below it give it away. */
static enum survey_area guess_area(const struct survey *survey, const char *flags)
{
    const struct mapping *below = &survey->previous;
    const struct survey_piece *whole = &survey->current.whole;
    bool adjoins = below->whole.address + below->whole.size == whole->address;
    /* The agent keeps all of its memory from children. */
    if (strstr(flags, " dc") || strstr(flags, " wf"))
        return AREA_AGENT;
    if (whole->address % GLIBC_HEAP_SIZE == 0 && strstr(flags, " nr"))
        return AREA_ARENA;
    if (starts_with_guard(survey, flags) ||
        (adjoins && below->is_anonymous && below->is_inaccessible &&
         below->whole.size <= MAX_GUARD_BYTES))
        return AREA_STACK;
    bool follows_data = adjoins && !below->is_anonymous && below->is_writable;
    bool of_module = below->whole.area == AREA_GLOBALS ||
                     (below->whole.area == AREA_AGENT && below->whole.size < MIN_PIECE_BYTES / 2);
    return follows_data && of_module ? below->whole.area : AREA_ANONYMOUS;
}

struct splitter {
    struct survey *survey;
    struct survey_piece gathered; /* short runs, not yet yielded */
    uint64_t grain;
    uint64_t left_bytes; /* of what smaps counted, which is what the pieces must add up to */
};

static void yield_gathered(struct splitter *splitter)
{
    struct survey_piece *piece = &splitter->gathered;
    if (piece->resident_bytes > splitter->left_bytes)
        piece->resident_bytes = splitter->left_bytes;
    splitter->left_bytes -= piece->resident_bytes;
    if (piece->resident_bytes)
        splitter->survey->take(splitter->survey->context, piece);
    *piece = (struct survey_piece){piece->address + piece->size, .area = piece->area};
}

/* A long run of like pages is a piece of its own. */
static void add_run(struct splitter *splitter, uint64_t size, bool is_present)
{
    if (size >= splitter->grain)
        yield_gathered(splitter);
    splitter->gathered.size += size;
    splitter->gathered.resident_bytes += is_present ? size : 0;
    if (splitter->gathered.size >= splitter->grain)
        yield_gathered(splitter);
}

static void split(struct survey *survey, const struct survey_piece *whole)
{
    uint64_t grain = whole->resident_bytes / PIECES_PER_MAPPING;
    uint64_t coarse_grain = whole->size / PIECES_PER_MAPPING / 4;
    grain = MAX(grain, coarse_grain);
    struct splitter splitter = {survey,
                                {whole->address, .area = whole->area},
                                grain > MIN_PIECE_BYTES ? grain : MIN_PIECE_BYTES,
                                whole->resident_bytes};
    const uint64_t *pages = survey->buffers->pages;
    uint64_t end = whole->address + whole->size;
    uint64_t run_bytes = 0;
    bool run_is_present = false;
    for (uint64_t at = whole->address, count; (count = read_pages(survey, at, end));
         at += count * PAGE_BYTES) {
        for (size_t i = 0; i < count; i++) {
            if ((bool)(pages[i] & LINUX_PAGE_PRESENT) != run_is_present) {
                add_run(&splitter, run_bytes, run_is_present);
                run_is_present = !run_is_present;
                run_bytes = 0;
            }
            run_bytes += PAGE_BYTES;
        }
    }
    add_run(&splitter, run_bytes, run_is_present);
    yield_gathered(&splitter);
    /* Pages that have gone since, or could not be placed, have no address. */
    if (splitter.left_bytes)
        survey->take(survey->context, &(struct survey_piece){whole->address + whole->size, 0,
                                                             splitter.left_bytes, whole->area});
}

static void yield(struct survey *survey, const struct survey_piece *piece, bool may_be_joined)
{
    survey->total_bytes += piece->resident_bytes;
    if (may_be_joined && survey->pagemap >= 0 && piece->resident_bytes >= MIN_PIECE_BYTES &&
        piece->resident_bytes < piece->size && !is_sparse(piece))
        split(survey, piece);
    else if (piece->resident_bytes)
        survey->take(survey->context, piece);
}

static void take_mapping(void *context, const struct maps_entry *entry)
{
    struct survey *survey = context;
    enum survey_area area = area_of_name(entry->path, entry->readable && entry->writable &&
                                                          !entry->executable && !entry->shared);
    /* A mapping that is listed again keeps the neighbour that it had. */
    if (entry->start != survey->current.whole.address)
        survey->previous = survey->current;
    survey->current = (struct mapping){
        {entry->start, entry->end - entry->start, entry->resident_bytes, area},
        .is_anonymous = area == AREA_ANONYMOUS,
        .is_writable = entry->readable && entry->writable,
        .is_inaccessible = !entry->readable && !entry->writable && !entry->executable};
    if (!entry->resident_bytes)
        return;
    bool may_be_joined = area == AREA_ANONYMOUS || area == AREA_ARENA;
    if (area == AREA_ANONYMOUS)
        survey->current.whole.area = guess_area(survey, entry->flags);

    struct survey_piece rest = upper_part(survey, &survey->current.whole, entry->unlisted_start);
    struct survey_piece stacks = {0};
    if (rest.area == AREA_ANONYMOUS) {
        stacks = upper_part(survey, &rest, start_of_stacks(survey, &rest));
        stacks.area = AREA_STACK;
        rest.size -= stacks.size;
        rest.resident_bytes -= stacks.resident_bytes;
    }
    yield(survey, &rest, may_be_joined);
    yield(survey, &stacks, may_be_joined);
}

struct path {
    char text[64];
};

static struct path path_in(const char *folder, const char *name)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

static uint64_t read_status(const char *folder, uint64_t *threads)
{
    struct status status;
    status_read_file(path_in(folder, "status").text, &status);
    *threads = status_number(&status, "Threads", 10);
    return status_number(&status, "VmRSS", 10) * KIB;
}

static bool lies_between(uint64_t bytes, uint64_t one, uint64_t other)
{
    uint64_t tolerance = bytes / TOLERANCE_RATIO;
    return one && other && bytes + tolerance >= MIN(one, other) &&
           bytes - tolerance <= MAX(one, other);
}

static void take_rollup(void *bytes, const struct maps_entry *entry)
{
    *(uint64_t *)bytes = entry->resident_bytes;
}

/* Many kernels let the counters of the status file lag. This figure is exact, but slow to get. */
static bool matches_rollup(const char *folder, const struct survey *survey)
{
    uint64_t bytes = 0;
    maps_read(path_in(folder, "smaps_rollup").text, &survey->buffers->maps, take_rollup, &bytes);
    return lies_between(survey->total_bytes, bytes, bytes);
}

bool survey_process(const char *folder, struct survey_buffers *buffers, survey_taker *take,
                    void *context)
{
    uint64_t threads;
    uint64_t before = read_status(folder, &threads);
    struct survey survey = {
        buffers, take, context, open(path_in(folder, "pagemap").text, O_RDONLY | O_CLOEXEC),
        .memory = threads > 1 ? open(path_in(folder, "mem").text, O_RDONLY | O_CLOEXEC) : -1};
    int rc = maps_read(path_in(folder, "smaps").text, &buffers->maps, take_mapping, &survey);
    io_close(&survey.pagemap);
    io_close(&survey.memory);
    return rc == 0 && (lies_between(survey.total_bytes, before, read_status(folder, &threads)) ||
                       matches_rollup(folder, &survey));
}
