#include "clients/symbols/keys.h"

#include "protocol/frame.h"

#include <elf.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* How far a stripped file's section headers may lie behind its code, and how many may be gone. */
enum { MAX_TRAILER = 8192, MAX_DROPPED_SECTIONS = 24, MAX_ADDED_SECTIONS = 2 };

union head {
    Elf64_Ehdr elf;
    uint8_t bytes[MODULE_MAX_HEAD];
};

static bool read_head(const struct debug_module *module, int fd, union head *out)
{
    return module->head_size >= sizeof out->elf && module->head_size <= sizeof *out &&
           pread(fd, out, module->head_size, 0) == (ssize_t)module->head_size;
}

static uint64_t key_of(const struct debug_module *module, const union head *head)
{
    return module_key(head, module->head_size, module->path, strlen(module->path));
}

/* Two builds may have the same head, unless their build ids are in it. */
static bool head_names_build(const struct debug_module *module, const struct elf_facts *facts)
{
    return *facts->build_id.hex && facts->build_id_end <= module->head_size;
}

bool keys_match(const struct debug_module *module, int fd, const struct elf_facts *facts)
{
    union head head;
    struct stat file;
    if (!read_head(module, fd, &head) || fstat(fd, &file) < 0)
        return false;
    uint64_t key = key_of(module, &head);
    return key == module->key ? head_names_build(module, facts)
                              : module_key_matches(module->key, key, &file);
}

/* In the head, strip changes only the place and the number of the section headers. */
bool keys_match_stripped(const struct debug_module *module, int fd, const struct elf_facts *facts)
{
    union head head;
    if (!head_names_build(module, facts) || !read_head(module, fd, &head))
        return false;
    int own_count = head.elf.e_shnum;
    for (int count = own_count + MAX_ADDED_SECTIONS;
         count > 0 && count >= own_count - MAX_DROPPED_SECTIONS; count--) {
        head.elf.e_shnum = (Elf64_Half)count;
        head.elf.e_shstrndx = (Elf64_Half)(count - 1);
        for (uint64_t gap = 0; gap < MAX_TRAILER; gap += sizeof(uint64_t)) {
            head.elf.e_shoff = facts->loaded_end - facts->loaded_end % sizeof(uint64_t) + gap;
            if (key_of(module, &head) == module->key)
                return true;
        }
    }
    return false;
}
