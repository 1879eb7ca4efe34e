#include "agent/native/scan/scan_callbacks.h"

#include "agent/core/agent.h"
#include "agent/core/modules/dynsym.h"
#include "agent/core/modules/module_files.h"
#include "agent/core/modules/modules.h"
#include "common/io.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

static uintptr_t addresses[LSAN_CALLBACKS];

/* As for LeakSanitizer, a library counts only if it is loaded at the start. */
static void find_exported(void)
{
    for (enum lsan_callback which = 0; which < LSAN_CALLBACKS; which++) {
        const char *name = lsan_callback_names[which];
        addresses[which] = (uintptr_t)dynsym_address(dynsym_definer(_r_debug.r_map, name), name);
    }
}

static void publish(void)
{
    memcpy(agent_control->scan.exported_callbacks, addresses, sizeof addresses);
}

const struct agent_part scan_callbacks_part = {
    .find = find_exported, .start = publish, .forked = publish};

struct file {
    const char *bytes;
    size_t size;
};

static bool has(struct file file, uint64_t offset, uint64_t size)
{
    return offset <= file.size && size <= file.size - offset;
}

static void search_symbols(struct file file, const Elf64_Shdr *table, const Elf64_Shdr *strings)
{
    static const char prefix[] = "__lsan_";
    if (!has(file, table->sh_offset, table->sh_size) ||
        !has(file, strings->sh_offset, strings->sh_size))
        return;
    const char *names = file.bytes + strings->sh_offset;
    if (!memmem(names, strings->sh_size, prefix, strlen(prefix)) || names[strings->sh_size - 1])
        return;
    const Elf64_Sym *symbols = (const void *)(file.bytes + table->sh_offset);
    for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++) {
        if (ELF64_ST_TYPE(symbols[i].st_info) != STT_FUNC || symbols[i].st_shndx == SHN_UNDEF ||
            symbols[i].st_name >= strings->sh_size)
            continue;
        for (enum lsan_callback which = 0; which < LSAN_CALLBACKS; which++) {
            if (strcmp(names + symbols[i].st_name, lsan_callback_names[which]) == 0)
                addresses[which] = _r_debug.r_map->l_addr + symbols[i].st_value;
        }
    }
}

static void search_file(struct file file)
{
    /* The file may have been replaced, where the program was started through the loader. */
    const Elf64_Ehdr *elf = modules_header(_r_debug.r_map);
    if (!elf || !has(file, 0, sizeof *elf) || memcmp(elf, file.bytes, sizeof *elf) != 0 ||
        !has(file, elf->e_shoff, elf->e_shnum * sizeof(Elf64_Shdr)))
        return;
    const Elf64_Shdr *sections = (const void *)(file.bytes + elf->e_shoff);
    for (size_t i = 0; i < elf->e_shnum; i++) {
        if (sections[i].sh_type == SHT_SYMTAB && sections[i].sh_link < elf->e_shnum)
            search_symbols(file, &sections[i], &sections[sections[i].sh_link]);
    }
}

/* The linker exports a program's function only if a library refers to it, as a sanitizer would. */
static void find_unexported(void)
{
    int fd = open(module_files_program(), O_RDONLY | O_CLOEXEC);
    struct stat status;
    size_t size = fd >= 0 && fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
    void *bytes = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    io_close(&fd);
    if (bytes == MAP_FAILED)
        return;
    search_file((struct file){bytes, size});
    munmap(bytes, size);
}

struct hold_extras scan_callbacks_ask(void)
{
    static _Atomic bool has_searched;
    struct hold_extras extras = {0};
    /* Its filter might kill it for opening a file, so the daemon has to find the functions. */
    if (!atomic_load(&has_searched) && atomic_load(&agent_control->scan.is_confined))
        return extras;
    if (!atomic_load(&has_searched))
        find_unexported();
    atomic_store(&has_searched, true);
    for (enum lsan_callback which = 0; which < LSAN_CALLBACKS; which++)
        extras.answers[which] = addresses[which] ? ((uint64_t(*)(void))addresses[which])() : 0;
    extras.has_answers = true;
    return extras;
}
