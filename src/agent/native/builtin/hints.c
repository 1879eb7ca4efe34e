#include "agent/native/builtin/hints.h"

#include "agent/core/modules/dynsym.h"
#include "agent/core/modules/module_files.h"
#include "agent/core/modules/modules.h"
#include "agent/core/modules/patch_x86_64.h"
#include "agent/native/heap/entry_points.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* A larger table of names is left to the planner, whose answer is kept. */
enum { MAX_NAMES_BYTES = 256 << 10, LAST_SECTIONS = 4, LONGEST_NAME = 16 };

/*
 * The named allocators return memory with madvise. Rust's library and a static libstdc++ bring a
 * personality routine or an unwinder.
 */
static void note_hint(void *is_hinted, uintptr_t slot, const char *name, bool is_variable)
{
    (void)slot, (void)is_variable;
    static const char hints[][32] = {"madvise", "_Unwind_GetLanguageSpecificData",
                                     "dl_iterate_phdr", "_dl_find_object"};
    for (size_t i = 0; i < ARRAY_SIZE(hints); i++)
        *(bool *)is_hinted |=
            name[0] == hints[i][0] && name[1] == hints[i][1] && strcmp(name, hints[i]) == 0;
}

static bool is_sanitized(void)
{
    return dynsym_in(_r_debug.r_map, "__sanitizer_print_stack_trace");
}

bool hints_in_memory(void)
{
    const struct link_map *program = _r_debug.r_map;
    if (dynsym_in(program, "malloc") || dynsym_in(program, "_Znwm") ||
        entry_points_allocator(program))
        return !is_sanitized();
    /* All of those have thread-local variables, and few other programs do. */
    struct patch patch = {program, .segments = (const Elf64_Phdr *)getauxval(AT_PHDR)};
    patch.segments_end = patch.segments + getauxval(AT_PHNUM);
    bool is_hinted = false;
    for (const Elf64_Phdr *part = patch.segments; part < patch.segments_end; part++) {
        if (part->p_type == PT_TLS)
            patch_each_slot(&patch, note_hint, &is_hinted);
    }
    return is_hinted;
}

static bool names_allocator(int file, const Elf64_Shdr *table)
{
    /* Each must end a name. GNU ld adds a version to the name of a function that is imported. */
    static const char names[][LONGEST_NAME] = {"_Znwm",     "je_malloc", "jem_malloc",
                                               "tc_malloc", "mi_malloc", "__rust_alloc"};
    char text[PAGE_BYTES];
    for (uint64_t at = 0; at < table->sh_size; at += sizeof text - LONGEST_NAME) {
        ssize_t size = pread(file, text, MIN(sizeof text, table->sh_size - at),
                             (off_t)(table->sh_offset + at));
        for (size_t i = 0; size > 0 && i < ARRAY_SIZE(names); i++) {
            if (memmem(text, (size_t)size, names[i], strlen(names[i]) + 1))
                return true;
        }
    }
    return false;
}

bool hints_in_file(void)
{
    const Elf64_Ehdr *elf = modules_header(_r_debug.r_map);
    /* Linkers put the table of symbols and that of their names among the last. */
    Elf64_Shdr last[LAST_SECTIONS];
    int file = elf && elf->e_shnum >= LAST_SECTIONS && !is_sanitized()
                   ? open(module_files_program(), O_RDONLY | O_CLOEXEC)
                   : -1;
    if (file < 0)
        return false;
    size_t first = elf->e_shnum - (size_t)LAST_SECTIONS;
    bool is_read =
        pread(file, last, sizeof last, (off_t)(elf->e_shoff + first * sizeof *last)) == sizeof last;
    bool is_hinted = false;
    for (size_t i = 0; is_read && i < LAST_SECTIONS; i++) {
        if (last[i].sh_type == SHT_STRTAB && first + i != elf->e_shstrndx &&
            !(last[i].sh_flags & SHF_ALLOC))
            is_hinted = last[i].sh_size > MAX_NAMES_BYTES || names_allocator(file, &last[i]);
    }
    close(file);
    return is_hinted;
}
