#include "agent/attach/redirect.h"

#include "agent/core/agent.h"
#include "agent/core/dynsym.h"
#include "agent/core/optional.h"
#include "agent/core/patch_x86_64.h"
#include "common/glibc/loader.h"

#include <string.h>

enum { MAX_HOOKS = 512 };

struct hook {
    const char *name;
    uintptr_t real, ours;
};

static struct hook hooks[MAX_HOOKS];
static size_t hook_count;

/* One module as it is being rewritten. */
struct pass {
    struct patch patch;
    bool to_hooks;
    uint64_t filter[16]; /* has a bit for each address that is to be replaced */
};

/* The index after the last symbol in the chain that starts at `index`. */
static uint32_t end_of_chain(const uint32_t *gnu_hash, uint32_t index)
{
    const uint32_t *chain = gnu_hash + 4 + (size_t)gnu_hash[2] * 2 + gnu_hash[0];
    while (!(chain[index - gnu_hash[1]] & 1))
        index++;
    return index + 1;
}

static size_t symbol_count(const struct link_map *module)
{
    const uint32_t *gnu_hash = dynsym_table(module, DT_GNU_HASH);
    const uint32_t *sysv_hash = dynsym_table(module, DT_HASH);
    if (!gnu_hash)
        return sysv_hash ? sysv_hash[1] : 0;
    const uint32_t *buckets = gnu_hash + 4 + (size_t)gnu_hash[2] * 2;
    uint32_t last = 0;
    for (uint32_t i = 0; i < gnu_hash[0]; i++)
        last = MAX(buckets[i], last);
    return last ? end_of_chain(gnu_hash, last) : 0;
}

static void add_hook(const struct link_map *own, const char *name)
{
    struct hook hook = {name, (uintptr_t)dynsym_next(name), (uintptr_t)dynsym_address(own, name)};
    if (hook.real && dynsym_can_hook(name) && hook_count < MAX_HOOKS)
        hooks[hook_count++] = hook;
}

/* A hook is whatever the agent exports under the name of another module's function. */
static void add_all_hooks(const struct link_map *own)
{
    const Elf64_Sym *symbols = dynsym_table(own, DT_SYMTAB);
    const char *names = dynsym_table(own, DT_STRTAB);
    for (size_t i = symbol_count(own); i-- > 0;) {
        const char *name = names + symbols[i].st_name;
        if (dynsym_in(own, name) == &symbols[i] && ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC)
            add_hook(own, name);
    }
}

static void find(void)
{
    static const char *const allocating[] = {"malloc",         "free",     "calloc",
                                             "realloc",        "memalign", "aligned_alloc",
                                             "posix_memalign", "valloc",   "pvalloc"};
    const struct link_map *own = dynsym_own_module();
    if (dynsym_loaded_late())
        add_all_hooks(own);
    else if (dynsym_can_hook("malloc"))
        for (size_t i = 0; i < ARRAY_SIZE(allocating); i++)
            add_hook(own, allocating[i]);
}

static uintptr_t replaced(const struct pass *pass, const struct hook *hook)
{
    return pass->to_hooks ? hook->real : hook->ours;
}

static size_t filter_bit(uintptr_t address)
{
    return (address >> 4) % (64 * ARRAY_SIZE((struct pass){0}.filter));
}

/* What is to stand in place of `address`, or 0. Functions may share one, so a name counts too. */
static uintptr_t replacement(const struct pass *pass, uintptr_t address, const char *name)
{
    if (!(pass->filter[filter_bit(address) / 64] >> filter_bit(address) % 64 & 1))
        return 0;
    for (const struct hook *hook = hooks; hook < hooks + hook_count; hook++) {
        if (replaced(pass, hook) == address && strcmp(name, hook->name) == 0)
            return pass->to_hooks ? hook->ours : hook->real;
    }
    return 0;
}

static void rewrite_slot(void *context, uintptr_t address, const char *name, bool is_variable)
{
    (void)is_variable;
    struct pass *pass = context;
    _Atomic uintptr_t *slot = (_Atomic uintptr_t *)address;
    uintptr_t old = address % sizeof *slot ? 0 : atomic_load(slot);
    uintptr_t new = replacement(pass, old, name);
    if (new)
        patch_swap(&pass->patch, slot, old, new);
}

/* By name, since an allocator's free may also be its operator delete, and only free sees unloads.
 */
static void rewrite_loader_slot(struct pass *pass, uintptr_t address)
{
    static const char *const names[] = {GLIBC_LOADER_ALLOCATORS};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        rewrite_slot(pass, address, names[i], true);
}

static void rewrite_slots(struct pass *pass)
{
    patch_each_slot(&pass->patch, rewrite_slot, pass);
    for (const Elf64_Phdr *part = pass->patch.segments; part < pass->patch.segments_end; part++) {
        if (part->p_type != PT_GNU_RELRO || pass->patch.module->l_addr != _r_debug.r_ldbase)
            continue;
        for (size_t at = 0; at + sizeof(uintptr_t) <= part->p_memsz; at += sizeof(uintptr_t))
            rewrite_loader_slot(pass, pass->patch.module->l_addr + part->p_vaddr + at);
    }
}

static bool has_replaced_function(const struct pass *pass)
{
    const struct link_map *module = pass->patch.module;
    for (const struct hook *hook = hooks; hook < hooks + hook_count; hook++) {
        if (patch_protection_at(&pass->patch, hook->real) && dynsym_in(module, hook->name))
            return true;
    }
    return false;
}

/* All symbols are looked at, since one function may have several versions. */
static void rewrite_symbols(struct pass *pass)
{
    if (!has_replaced_function(pass))
        return;
    Elf64_Sym *symbols = dynsym_table(pass->patch.module, DT_SYMTAB);
    const char *names = dynsym_table(pass->patch.module, DT_STRTAB);
    uintptr_t base = pass->patch.module->l_addr;
    for (Elf64_Sym *symbol = symbols + symbol_count(pass->patch.module); symbol-- > symbols;) {
        uintptr_t new = symbol->st_shndx != SHN_UNDEF &&ELF64_ST_TYPE(symbol->st_info) == STT_FUNC
                            ? replacement(pass, base + symbol->st_value, names + symbol->st_name)
                            : 0;
        if (new)
            patch_swap(&pass->patch, (_Atomic uintptr_t *)&symbol->st_value, symbol->st_value,
                       new - base);
    }
}

static const char *each_module(bool to_hooks, void (*rewrite)(struct pass *pass))
{
    struct pass pass = {.to_hooks = to_hooks};
    for (const struct hook *hook = hooks; hook < hooks + hook_count; hook++) {
        size_t bit = filter_bit(replaced(&pass, hook));
        pass.filter[bit / 64] |= UINT64_C(1) << bit % 64;
    }
    const char *failed = NULL;
    for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next) {
        if (module->l_ld == _DYNAMIC)
            continue;
        bool has_begun = patch_begin(&pass.patch, module);
        if (has_begun)
            rewrite(&pass);
        if (!has_begun || !patch_end(&pass.patch))
            failed = module->l_name[0] ? module->l_name : "the program";
    }
    return failed;
}

/* Once its symbol has been rewritten, a function is found as our own. */
static bool has_hook(const char *name)
{
    uintptr_t function = (uintptr_t)dynsym_next(name);
    for (const struct hook *hook = hooks; hook < hooks + hook_count; hook++) {
        if ((hook->real == function || hook->ours == function) && strcmp(hook->name, name) == 0)
            return true;
    }
    return false;
}

/* For the libraries of glibc that have been loaded since the agent was. */
static void add_optional_hooks(void)
{
    optional_find_all();
    REGISTRY_EACH (optional_functions, function) {
        if (optional_is_found(function) && !has_hook(function->name))
            add_hook(dynsym_own_module(), function->name);
    }
}

const char *redirect_calls(bool to_hooks)
{
    if (to_hooks)
        add_optional_hooks();
    /* Symbols first, so that a lazy call that is bound meanwhile gets the new address. */
    const char *failed_symbols = each_module(to_hooks, rewrite_symbols);
    const char *failed_slots = each_module(to_hooks, rewrite_slots);
    return failed_symbols ? failed_symbols : failed_slots;
}

/* A library opened with RTLD_DEEPBIND looks in libc before it looks in a preloaded agent. */
static void catch_deep_binding(void)
{
    if (agent_runtime == RUNTIME_NATIVE)
        each_module(true, rewrite_symbols);
}

static void clear_if_absent(void *context, uintptr_t address, const char *name, bool is_variable)
{
    (void)is_variable;
    struct pass *pass = context;
    _Atomic uintptr_t *slot = (_Atomic uintptr_t *)address;
    uintptr_t old = address % sizeof *slot ? 0 : atomic_load(slot);
    if (old - (uintptr_t)library_start < (uintptr_t)(per_image_end - library_start) &&
        optional_is_absent(name))
        patch_swap(&pass->patch, slot, old, 0);
}

static void clear_weak_slots(struct pass *pass)
{
    patch_each_slot(&pass->patch, clear_if_absent, pass);
}

static void start(void)
{
    if (dynsym_loaded_late())
        return;
    catch_deep_binding();
    /* A program may ask whether it has threads by a weak reference, which our hook has satisfied.
     */
    if (optional_is_absent("pthread_create"))
        each_module(true, clear_weak_slots);
}

static void catch_threads(void)
{
    if (agent_settings.attached)
        redirect_calls(true);
}

static const struct agent_part redirect_part = {
    .threads_loaded = catch_threads, .find = find, .start = start};
REGISTER(agent_parts, redirect_part);
