#include "common/unwind/debug_frame.h"

#include "common/macros.h"

#include <elf.h>
#include <unistd.h>

enum { MAX_SECTION_BYTES = 256 << 20, MAX_SECTIONS = 4096, HEAD_BYTES = 4096 };

struct function {
    uint64_t start, offset;
};

static bool read_at(int fd, void *out, size_t size, uint64_t offset)
{
    return pread(fd, out, size, (off_t)offset) == (ssize_t)size;
}

/* The headers place every segment and section, and the notes have the build id. */
static bool is_same_build(int fd, const uint8_t *loaded)
{
    uint8_t file[HEAD_BYTES];
    Elf64_Ehdr elf;
    memcpy(&elf, loaded, sizeof elf);
    size_t table_size = elf.e_phnum * sizeof(Elf64_Phdr);
    if (!read_at(fd, file, sizeof file, 0) || memcmp(file, ELFMAG, SELFMAG) != 0 ||
        elf.e_phoff > sizeof file || table_size > sizeof file - elf.e_phoff ||
        memcmp(file, loaded, MAX(elf.e_phoff + table_size, sizeof elf)) != 0)
        return false;
    for (size_t i = 0; i < elf.e_phnum; i++) {
        Elf64_Phdr part;
        memcpy(&part, file + elf.e_phoff + i * sizeof part, sizeof part);
        if (part.p_type == PT_NOTE && part.p_offset < sizeof file &&
            memcmp(file + part.p_offset, loaded + part.p_offset,
                   MIN(part.p_filesz, sizeof file - part.p_offset)) != 0)
            return false;
    }
    return true;
}

/* Its size is 0 if there is none. */
static Elf64_Shdr find_section(int fd, const Elf64_Ehdr *elf)
{
    Elf64_Shdr names;
    Elf64_Shdr found = {0};
    if (!read_at(fd, &names, sizeof names, elf->e_shoff + elf->e_shstrndx * sizeof names))
        return found;
    Elf64_Shdr section;
    for (size_t i = 0; i < MIN(elf->e_shnum, MAX_SECTIONS) &&
                       read_at(fd, &section, sizeof section, elf->e_shoff + i * sizeof section);
         i++) {
        char name[sizeof ".note.go.buildid"] = "";
        if ((section.sh_flags & SHF_ALLOC && section.sh_type != SHT_NOTE) ||
            pread(fd, name, sizeof name, (off_t)(names.sh_offset + section.sh_name)) <= 0)
            continue;
        /* Go's tables omit saved registers and switches of stack, but it keeps frame pointers. */
        if (strncmp(name, ".note.go.buildid", sizeof name) == 0)
            return (Elf64_Shdr){0};
        if (strncmp(name, ".debug_frame", sizeof name) == 0 && section.sh_type == SHT_PROGBITS &&
            !(section.sh_flags & SHF_COMPRESSED))
            found = section;
    }
    return found;
}

void debug_frame_load(struct debug_frame *frames, int fd, const uint8_t *first_page)
{
    if (!is_same_build(fd, first_page))
        return;
    Elf64_Ehdr elf;
    memcpy(&elf, first_page, sizeof elf);
    Elf64_Shdr section = find_section(fd, &elf);
    if (!section.sh_size || section.sh_size > MAX_SECTION_BYTES)
        return;
    void *bytes = array_extend(&frames->bytes, 1, section.sh_size);
    if (bytes && read_at(fd, bytes, section.sh_size, section.sh_offset))
        debug_frame_index(frames);
    else
        debug_frame_deinit(frames);
}

struct record {
    struct cursor body;
    bool is_cie;
    uint64_t cie_offset;
};

/* A CIE or an FDE, in the 32-bit or the 64-bit format. */
static struct record record_at(const struct debug_frame *frames, uint64_t offset)
{
    const uint8_t *bytes = frames->bytes.items;
    struct cursor cursor = {bytes, bytes + frames->bytes.count, false};
    cursor_take(&cursor, offset);
    uint64_t size = cursor_fixed(&cursor, 4);
    bool is_wide = size == UINT32_MAX;
    size = is_wide ? cursor_fixed(&cursor, 8) : size;
    struct record record = {.body = cursor};
    record.body.failed = !cursor_take(&cursor, size);
    record.body.end = record.body.failed ? record.body.end : cursor.at;
    record.cie_offset = cursor_fixed(&record.body, is_wide ? 8 : 4);
    record.is_cie = record.cie_offset == (is_wide ? UINT64_MAX : UINT32_MAX);
    return record;
}

static void sift_down(struct function *heap, size_t at, size_t count)
{
    struct function moved = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].start > heap[child].start;
        if (heap[child].start <= moved.start)
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

/* A heapsort, because qsort calls malloc. */
static void sort(struct function *functions, size_t count)
{
    for (size_t i = count / 2; i-- > 0;)
        sift_down(functions, i, count);
    while (count-- > 1) {
        struct function last = functions[count];
        functions[count] = functions[0];
        functions[0] = last;
        sift_down(functions, 0, count);
    }
}

void debug_frame_index(struct debug_frame *frames)
{
    for (uint64_t offset = 0; offset < frames->bytes.count;) {
        struct record record = record_at(frames, offset);
        struct function function = {cursor_fixed(&record.body, 8), offset};
        /* Linkers move the entries of discarded functions to 0 or 1. */
        if (!record.is_cie && function.start > 1 && cursor_fixed(&record.body, 8) &&
            !array_append(&frames->functions, sizeof function, &function, 1))
            break;
        offset = (uint64_t)(record.body.end - (const uint8_t *)frames->bytes.items);
    }
    sort(frames->functions.items, frames->functions.count);
}

bool debug_frame_find(const struct debug_frame *frames, uint64_t address,
                      struct debug_frame_entry *out)
{
    size_t count = ARRAY_COUNT_UP_TO(&frames->functions, struct function, start, address);
    if (!count)
        return false;
    struct record fde =
        record_at(frames, ARRAY_AT(&frames->functions, struct function, count - 1)->offset);
    struct record cie = record_at(frames, fde.cie_offset);
    uint64_t start = cursor_fixed(&fde.body, 8);
    uint64_t size = cursor_fixed(&fde.body, 8);
    *out = (struct debug_frame_entry){start, cie.body, fde.body};
    return cie.is_cie && address - start < size;
}

void debug_frame_deinit(struct debug_frame *frames)
{
    array_deinit(&frames->bytes);
    array_deinit(&frames->functions);
}
