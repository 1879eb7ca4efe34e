#include "agent/core/stacks/debug_frames.h"

#include "agent/core/modules/module_files.h"
#include "common/io.h"

struct section {
    struct debug_frame frames;
    bool was_read;
};

static PER_IMAGE struct array sections; /* by module id */

struct unwind_rule debug_frames_rule(uint64_t id, const struct link_map *module, uintptr_t pc)
{
    struct section *section = id ? array_reach(&sections, sizeof *section, id) : NULL;
    if (!section)
        return (struct unwind_rule){UNWIND_NO_DATA, .kind = UNWIND_END};
    if (!section->was_read) {
        section->was_read = true;
        const Elf64_Ehdr *header = modules_header(module);
        int fd = header ? module_files_open(module, &(const char *){NULL}) : -1;
        if (fd >= 0)
            debug_frame_load(&section->frames, fd, (const uint8_t *)header);
        io_close(&fd);
    }
    return cfi_debug_rule(&section->frames, pc - module->l_addr);
}
