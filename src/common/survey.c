#include "common/survey.h"

#include "common/glibc/malloc.h"
#include "common/io.h"
#include "common/linux.h"
#include "common/macros.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KIB UINT64_C(1024)
#define PAGE_BYTES (4 * KIB)
#define MAX_GUARD_BYTES (KIB * KIB)
#define MIN_PIECE_BYTES (128 * KIB)
/* Reading a page map takes time by size, so a vast and nearly empty mapping stays in one piece. */
#define SPARSE_BYTES (4 * KIB * KIB * KIB)

enum { SPARSE_RATIO = 256, PIECES_PER_MAPPING = 128 };

struct mapping {
    struct survey_piece whole;
    bool is_anonymous, is_writable, is_inaccessible;
};

struct survey {
    struct survey_buffers *buffers;
    survey_taker *take;
    void *context;
    int pagemap;
    struct mapping previous, current;
};

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static enum survey_area area_of_name(const char *name, bool is_private_data)
{
    if (starts_with(name, "/memfd:tapline") || strstr(name, "/libtapline-agent"))
        return AREA_AGENT;
    if (starts_with(name, "[heap]"))
        return AREA_ARENA;
    if (starts_with(name, "[stack"))
        return AREA_STACK;
    if (!*name || starts_with(name, "[anon:"))
        return AREA_ANONYMOUS;
    if (*name != '/' || starts_with(name, "/memfd:") || starts_with(name, "/dev/") ||
        starts_with(name, "/SYSV"))
        return AREA_SHARED;
    return is_private_data ? AREA_GLOBALS : AREA_FILE;
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE NAME" */
static void read_heading(struct survey *survey, char *line)
{
    uint64_t start = strtoull(line, &line, 16);
    uint64_t end = strtoull(line + (*line == '-'), &line, 16);
    const char *permissions = line + strspn(line, " ");
    const char *name = permissions;
    for (int field = 0; field < 4; field++) {
        name += strcspn(name, " ");
        name += strspn(name, " ");
    }
    enum survey_area area = area_of_name(name, starts_with(permissions, "rw-p"));
    survey->previous = survey->current;
    survey->current = (struct mapping){{start, end - start, 0, area},
                                       .is_anonymous = area == AREA_ANONYMOUS,
                                       .is_writable = starts_with(permissions, "rw"),
                                       .is_inaccessible = starts_with(permissions, "---")};
}

/* Where the kernel has no bit for a guard region, the flag that MAP_STACK sets has to do. */
static bool starts_with_guard(const struct survey *survey, const char *flags)
{
    uint64_t entry = 0;
    off_t offset = (off_t)(survey->current.whole.address / PAGE_BYTES * sizeof entry);
    return pread(survey->pagemap, &entry, sizeof entry, offset) > 0 && entry & LINUX_PAGE_SWAPPED &&
           (entry & LINUX_PAGE_GUARD || strstr(flags, " nh"));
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
    uint64_t *pages = survey->buffers->pages;
    uint64_t end = (whole->address + whole->size) / PAGE_BYTES;
    uint64_t run_bytes = 0;
    bool run_is_present = false;
    for (uint64_t page = whole->address / PAGE_BYTES; page < end;) {
        uint64_t wanted = end - page < ARRAY_SIZE(survey->buffers->pages)
                              ? end - page
                              : ARRAY_SIZE(survey->buffers->pages);
        ssize_t size =
            pread(survey->pagemap, pages, wanted * sizeof *pages, (off_t)(page * sizeof *pages));
        if (size < (ssize_t)sizeof *pages)
            break;
        for (size_t i = 0; i < (size_t)size / sizeof *pages; i++, page++) {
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

static void finish_mapping(struct survey *survey, const char *flags)
{
    struct survey_piece *whole = &survey->current.whole;
    if (!whole->resident_bytes)
        return;
    bool may_be_joined = survey->current.is_anonymous || whole->area == AREA_ARENA;
    if (survey->current.is_anonymous)
        whole->area = guess_area(survey, flags);
    if (may_be_joined && survey->pagemap >= 0 && whole->resident_bytes >= MIN_PIECE_BYTES &&
        whole->resident_bytes < whole->size &&
        whole->size < SPARSE_BYTES + SPARSE_RATIO * whole->resident_bytes)
        split(survey, whole);
    else
        survey->take(survey->context, whole);
}

static void read_line(struct survey *survey, char *line)
{
    if (*line < 'A' || *line > 'Z')
        read_heading(survey, line);
    else if (starts_with(line, "Rss:"))
        survey->current.whole.resident_bytes = strtoull(line + strlen("Rss:"), NULL, 10) * KIB;
    else if (starts_with(line, "VmFlags:"))
        finish_mapping(survey, line);
}

static bool read_lines(struct survey *survey, int smaps)
{
    char *text = survey->buffers->text;
    for (size_t held = 0;;) {
        ssize_t size =
            TEMP_FAILURE_RETRY(read(smaps, text + held, sizeof survey->buffers->text - held));
        if (size <= 0)
            return size == 0 && !held && survey->current.whole.size;
        char *line = text;
        char *end = text + held + size;
        for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line)));
             line = newline + 1) {
            *newline = '\0';
            read_line(survey, line);
        }
        held = (size_t)(end - line);
        memmove(text, line, held);
    }
}

static int open_in(const char *folder, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool survey_process(const char *folder, struct survey_buffers *buffers, survey_taker *take,
                    void *context)
{
    int smaps = open_in(folder, "smaps");
    struct survey survey = {buffers, take, context, .pagemap = open_in(folder, "pagemap")};
    bool done = smaps >= 0 && read_lines(&survey, smaps);
    io_close(&smaps);
    io_close(&survey.pagemap);
    return done;
}
