#include "agent/core/stacks/own_code.h"

#include "agent/core/modules/modules.h"
#include "agent/core/stacks/own_stack.h"
#include "common/clock.h"
#include "common/unwind/code_ranges.h"

#include <sys/uio.h>
#include <unistd.h>

/* Garbage must not keep a program reading its mappings: in vain, that gets a share of its time. */
enum { FREE_READINGS = 64, PAUSE_FACTOR = 50 };

static PER_IMAGE struct array ranges;
static PER_IMAGE uint64_t vain_readings, next_reading_ns;

bool own_code_read(uintptr_t address, void *out, size_t size)
{
    /* The main thread's id would not do once that thread has ended. */
    return process_vm_readv(gettid(), &(struct iovec){out, size}, 1,
                            &(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;
}

bool own_code_is_executable(uintptr_t address, bool is_expected)
{
    static struct maps_buffer buffer;
    if (code_ranges_find(&ranges, address))
        return true;
    uint64_t start_ns = is_expected ? clock_now_ns() : 0;
    if (!is_expected || start_ns < next_reading_ns || own_stack_room(address) ||
        !page_is_readable(address & -(uintptr_t)PAGE_BYTES))
        return false;
    code_ranges_read(&ranges, "/proc/thread-self/maps", &buffer);
    if (code_ranges_find(&ranges, address))
        return true;
    if (++vain_readings > FREE_READINGS)
        next_reading_ns = start_ns + (clock_now_ns() - start_ns) * PAUSE_FACTOR;
    return false;
}

static bool is_in_module(void *unused, uint64_t address)
{
    (void)unused;
    return loader_module_at((void *)address, NULL);
}

uintptr_t own_code_original(uintptr_t pc)
{
    bool could_be_copy = agent_runtime == RUNTIME_NATIVE && !is_in_module(NULL, pc) &&
                         own_code_is_executable(pc, true);
    uint64_t original = could_be_copy ? code_ranges_original(&ranges, pc, is_in_module, NULL) : 0;
    return original ? original : pc;
}

static bool is_in_text(const struct link_map *module, uintptr_t address)
{
    const Elf64_Ehdr *elf = modules_header(module);
    if (!elf || elf->e_phoff + elf->e_phnum * sizeof(Elf64_Phdr) > PAGE_BYTES)
        return false;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)((const char *)elf + elf->e_phoff);
    for (const Elf64_Phdr *part = segments; part < segments + elf->e_phnum; part++) {
        if (part->p_type == PT_LOAD && part->p_flags & PF_X &&
            address - module->l_addr - part->p_vaddr < part->p_memsz)
            return true;
    }
    return false;
}

static struct code_place place_of(void *unused, uint64_t address, bool is_expected)
{
    (void)unused;
    struct glibc_found_object found;
    if (!loader_module_at((void *)address, &found))
        return (struct code_place){
            own_code_is_executable(address, is_expected) ? CODE_GENERATED : CODE_NONE, 0};
    if (!is_in_text(found.link_map, address))
        return (struct code_place){CODE_NONE, 0};
    return (struct code_place){unwind_lacks_data(modules_rule(address)) ? CODE_WITHOUT_DATA
                                                                        : CODE_WITH_DATA,
                               (uintptr_t)found.link_map};
}

static bool read_bytes(void *unused, uint64_t address, void *out, size_t size)
{
    (void)unused;
    return own_code_read(address, out, size);
}

const struct code_reader own_code_reader = {read_bytes, place_of, NULL};
