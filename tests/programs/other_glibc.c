/*
 * Makes glibc seem to be another, in one respect, by changing its tables of symbols. As the last
 * library in LD_PRELOAD it is relocated before the agent, and its resolver runs then.
 */
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096 };

#if defined(OTHER_LOCKS)
#define NAME "pthread_mutex_trylock"
/* Keeps the owner somewhere else. */
static int replacement(pthread_mutex_t *mutex)
{
    mutex->__data.__lock = 1;
    mutex->__data.__owner = -1;
    return 0;
}
#elif defined(OTHER_SIGNALS)
#define NAME "__libc_current_sigrtmin"
static int replacement(void)
{
    return 33;
}
#else
#define NAME "_dl_get_tls_static_info"
/* Less than the control block that it should include. */
static void replacement(size_t *size, size_t *alignment)
{
    *size = *alignment = 64;
}
#endif

static void *table_of(const struct link_map *module, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = module->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag)
            return (void *)entry->d_un.d_ptr;
    }
    return NULL;
}

static void replace_in(const struct link_map *module)
{
    /* The names follow the symbols. */
    char *names = table_of(module, DT_STRTAB);
    for (Elf64_Sym *symbol = table_of(module, DT_SYMTAB); (char *)symbol < names; symbol++) {
        if (symbol->st_shndx == SHN_UNDEF || strcmp(names + symbol->st_name, NAME) != 0)
            continue;
        mprotect((void *)((uintptr_t)&symbol->st_value & -(uintptr_t)PAGE), PAGE,
                 PROT_READ | PROT_WRITE);
        symbol->st_value = (uintptr_t)replacement - module->l_addr;
    }
}

static void nothing(void)
{
}

__attribute__((used)) static void (*resolve(void))(void)
{
    for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next) {
        if (strstr(module->l_name, "/libc.so") || strstr(module->l_name, "/libpthread.so") ||
            strstr(module->l_name, "/ld-linux"))
            replace_in(module);
    }
    return nothing;
}

__attribute__((visibility("hidden"), ifunc("resolve"))) void trigger(void);

__attribute__((constructor)) static void construct(void)
{
    trigger();
}
