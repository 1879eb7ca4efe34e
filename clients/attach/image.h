/* The ELF modules of another process, read from its memory, since their files may be gone. */
#ifndef CLIENTS_ATTACH_IMAGE_H
#define CLIENTS_ATTACH_IMAGE_H

#include "common/ptrace/remote.h"
#include "common/unwind/cfi_x86_64.h"

#include <elf.h>

struct image {
    pid_t pid;
    uint64_t start, inode, bias;
    uint64_t symbols, names, gnu_hash, sysv_hash, relocations, relocations_size;
    uint64_t frames_header, frames_end; /* .eh_frame_hdr, and the end of its segment */
    struct unwind_image frames;         /* a copy, made when first needed */
    bool has_malloc, is_sanitizer;
    struct image *next;
};

/* The module that `address` lies in, or NULL. `cache` is a list, which starts as NULL. */
struct image *image_at(struct image **cache, pid_t pid, const struct array *mappings,
                       uint64_t address);
void images_free(struct image **cache);

/* A definition of any version. Its value becomes an address, unless it is thread-local. */
bool image_find(const struct image *image, const char *name, Elf64_Sym *symbol);
/* 0 if it is not defined. */
uint64_t image_address(const struct image *image, const char *name);
/* Where the module's thread-local storage lies from the thread pointer; 0 if that is not known. */
uint64_t image_storage_offset(const struct image *image);

struct unwind_rule image_rule(struct image *image, uint64_t pc);

#endif
