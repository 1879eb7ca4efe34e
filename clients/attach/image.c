#include "clients/attach/image.h"

#include <libelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <utlist.h>

enum { MAX_SEGMENTS = 64, MAX_CHAIN = 1 << 16, MAX_NAME = 64 };

#define READ(image, address, out) remote_read((image)->pid, address, out, sizeof *(out))

static void read_dynamic(struct image *image, const Elf64_Phdr *segment)
{
    Elf64_Dyn entries[256];
    size_t size = segment->p_memsz < sizeof entries ? segment->p_memsz : sizeof entries;
    if (!remote_read(image->pid, image->bias + segment->p_vaddr, entries, size))
        return;
    for (const Elf64_Dyn *entry = entries; entry < entries + size / sizeof *entry; entry++) {
        /* The loader relocates these entries, except in read-only modules such as the vDSO. */
        uint64_t address = entry->d_un.d_ptr + (entry->d_un.d_ptr < image->bias ? image->bias : 0);
        switch (entry->d_tag) {
        case DT_SYMTAB:
            image->symbols = address;
            break;
        case DT_STRTAB:
            image->names = address;
            break;
        case DT_GNU_HASH:
            image->gnu_hash = address;
            break;
        case DT_HASH:
            image->sysv_hash = address;
            break;
        case DT_RELA:
            image->relocations = address;
            break;
        case DT_RELASZ:
            image->relocations_size = entry->d_un.d_val;
            break;
        default:
            break;
        }
    }
}

static bool read_headers(struct image *image)
{
    Elf64_Ehdr elf;
    Elf64_Phdr segments[MAX_SEGMENTS];
    if (!READ(image, image->start, &elf) || memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0 ||
        elf.e_phnum > MAX_SEGMENTS ||
        !remote_read(image->pid, image->start + elf.e_phoff, segments,
                     elf.e_phnum * sizeof *segments))
        return false;
    const Elf64_Phdr *end = segments + elf.e_phnum;
    for (const Elf64_Phdr *part = end; part-- > segments;) {
        if (part->p_type == PT_LOAD)
            image->bias = image->start - (part->p_vaddr - part->p_offset);
    }
    for (const Elf64_Phdr *part = segments; part < end; part++) {
        if (part->p_type == PT_DYNAMIC)
            read_dynamic(image, part);
        if (part->p_type == PT_GNU_EH_FRAME)
            image->frames_header = image->bias + part->p_vaddr;
    }
    for (const Elf64_Phdr *part = segments; part < end; part++) {
        uint64_t start = image->bias + part->p_vaddr;
        if (part->p_type == PT_LOAD && image->frames_header - start < part->p_filesz)
            image->frames_end = start + part->p_filesz;
    }
    image->has_malloc = image_address(image, "malloc");
    image->is_sanitizer = image_address(image, "__sanitizer_print_stack_trace");
    return true;
}

struct image *image_at(struct image **cache, pid_t pid, const struct array *mappings,
                       uint64_t address)
{
    const struct remote_mapping *inside = remote_mapping_at(mappings, address);
    if (!inside || (!inside->inode && strcmp(inside->path, "[vdso]") != 0))
        return NULL;
    /* Some linkers map the file's first page again for each segment; the first has the header. */
    const struct remote_mapping *lowest = mappings->items;
    const struct remote_mapping *first = inside;
    while (first > lowest && (first->offset || first->inode != inside->inode ||
                              (first->inode && first[-1].inode == first->inode &&
                               !first[-1].offset && first[-1].end == first->start)))
        first--;
    struct image *image;
    LL_FOREACH(*cache, image)
    {
        if (image->start == first->start && image->inode == inside->inode) {
            image->pid = pid;
            return image;
        }
    }
    struct image read = {.pid = pid, .start = first->start, .inode = inside->inode, .next = *cache};
    if (first->inode != inside->inode || !read_headers(&read) || !(image = malloc(sizeof *image)))
        return NULL;
    *image = read;
    return *cache = image;
}

void images_free(struct image **cache)
{
    for (struct image *image; (image = *cache); free(image)) {
        *cache = image->next;
        if (image->frames.start)
            munmap((void *)image->frames.start, image->frames.size);
    }
}

static bool defines(const struct image *image, uint32_t index, const char *name, Elf64_Sym *symbol)
{
    char found[MAX_NAME];
    size_t size = strlen(name) + 1;
    if (size > sizeof found || !READ(image, image->symbols + index * sizeof *symbol, symbol) ||
        symbol->st_shndx == SHN_UNDEF ||
        !remote_read(image->pid, image->names + symbol->st_name, found, size) ||
        memcmp(found, name, size) != 0)
        return false;
    symbol->st_value += ELF64_ST_TYPE(symbol->st_info) == STT_TLS ? 0 : image->bias;
    return true;
}

/* 0 if it cannot be read. */
static uint32_t word_at(const struct image *image, uint64_t table, uint64_t index)
{
    uint32_t word;
    return READ(image, table + index * sizeof word, &word) ? word : 0;
}

static bool find_by_gnu_hash(const struct image *image, const char *name, Elf64_Sym *symbol)
{
    struct {
        uint32_t bucket_count, first_symbol, filter_words;
    } head;
    if (!READ(image, image->gnu_hash, &head) || !head.bucket_count)
        return false;
    uint64_t buckets = image->gnu_hash + 16 + head.filter_words * sizeof(uint64_t);
    uint32_t index = word_at(image, buckets, elf_gnu_hash(name) % head.bucket_count);
    for (size_t steps = 0; index && steps < MAX_CHAIN; steps++, index++) {
        if (defines(image, index, name, symbol))
            return true;
        if (word_at(image, buckets, (uint64_t)head.bucket_count + index - head.first_symbol) & 1)
            break;
    }
    return false;
}

bool image_find(const struct image *image, const char *name, Elf64_Sym *symbol)
{
    if (image->gnu_hash)
        return find_by_gnu_hash(image, name, symbol);
    uint64_t bucket_count = word_at(image, image->sysv_hash, 0);
    uint32_t index =
        bucket_count ? word_at(image, image->sysv_hash, 2 + elf_hash(name) % bucket_count) : 0;
    for (size_t steps = 0; index && steps < MAX_CHAIN; steps++) {
        if (defines(image, index, name, symbol))
            return true;
        index = word_at(image, image->sysv_hash, 2 + bucket_count + index);
    }
    return false;
}

uint64_t image_address(const struct image *image, const char *name)
{
    Elf64_Sym symbol;
    return image_find(image, name, &symbol) ? symbol.st_value : 0;
}

uint64_t image_storage_offset(const struct image *image)
{
    uint64_t offset = 0;
    size_t count = image->relocations_size / sizeof(Elf64_Rela);
    Elf64_Rela *relocations = calloc(count + 1, sizeof *relocations);
    if (!relocations ||
        !remote_read(image->pid, image->relocations, relocations, count * sizeof *relocations))
        count = 0;
    for (size_t i = 0; i < count && !offset; i++) {
        if (relocations[i].r_info == ELF64_R_INFO(0, R_X86_64_TPOFF64) &&
            READ(image, image->bias + relocations[i].r_offset, &offset))
            offset -= (uint64_t)relocations[i].r_addend;
    }
    free(relocations);
    return offset;
}

/* The tables go at their own offsets in an image that is otherwise left untouched. */
static void copy_frames(struct image *image)
{
    int32_t distance; /* to .eh_frame, which may come first */
    if (image->frames_end <= image->start || !READ(image, image->frames_header + 4, &distance))
        return;
    uint64_t first = image->frames_header + (distance < 0 ? (uint64_t)distance + 4 : 0);
    size_t size = image->frames_end - image->start;
    uint8_t *copy = mmap(NULL, size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (copy == MAP_FAILED)
        return;
    if (first - image->start < size &&
        remote_read(image->pid, first, copy + (first - image->start), image->frames_end - first))
        image->frames =
            (struct unwind_image){copy, size, .header_offset = image->frames_header - image->start};
    else
        munmap(copy, size);
}

struct unwind_rule image_rule(struct image *image, uint64_t pc)
{
    if (!image->frames.start)
        copy_frames(image);
    return image->frames.start ? cfi_rule(&image->frames, pc - image->start)
                               : (struct unwind_rule){.kind = UNWIND_END};
}
