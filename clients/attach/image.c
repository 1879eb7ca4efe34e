#include "clients/attach/image.h"

#include "common/gnu_hash.h"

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

static bool read_symbol(const struct image *image, uint32_t index, Elf64_Sym *symbol)
{
    return READ(image, image->symbols + index * sizeof *symbol, symbol);
}

static bool defines(const void *context, uint32_t index, const char *name)
{
    const struct image *image = context;
    Elf64_Sym symbol;
    char found[MAX_NAME];
    size_t size = strlen(name) + 1;
    return size <= sizeof found && read_symbol(image, index, &symbol) &&
           symbol.st_shndx != SHN_UNDEF &&
           remote_read(image->pid, image->names + symbol.st_name, found, size) &&
           memcmp(found, name, size) == 0;
}

/* 0 if it cannot be read. */
static uint32_t read_word(const void *image, uint64_t address)
{
    uint32_t word;
    return READ((const struct image *)image, address, &word) ? word : 0;
}

static uint32_t sysv_word(const struct image *image, uint64_t index)
{
    return read_word(image, image->sysv_hash + index * sizeof(uint32_t));
}

static uint32_t find_by_sysv_hash(const struct image *image, const char *name)
{
    uint64_t bucket_count = sysv_word(image, 0);
    uint32_t index = bucket_count ? sysv_word(image, 2 + elf_hash(name) % bucket_count) : 0;
    for (size_t steps = 0; index && steps < MAX_CHAIN; steps++) {
        if (defines(image, index, name))
            return index;
        index = sysv_word(image, 2 + bucket_count + index);
    }
    return 0;
}

bool image_find(const struct image *image, const char *name, Elf64_Sym *symbol)
{
    uint32_t index = image->gnu_hash
                         ? gnu_hash_find(&(struct gnu_hash){image->gnu_hash, read_word, image},
                                         gnu_hash_name(name), defines)
                         : find_by_sysv_hash(image, name);
    if (!index || !read_symbol(image, index, symbol))
        return false;
    symbol->st_value += ELF64_ST_TYPE(symbol->st_info) == STT_TLS ? 0 : image->bias;
    return true;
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
