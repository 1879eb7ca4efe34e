#include "agent/mono/methods.h"

#include "agent/core/definitions.h"
#include "common/hash.h"

static PER_IMAGE struct map locations; /* by method; under the definitions lock */

/* A name's hash is its offset, so that a method compiled again, in any domain, stays one. */
static uint32_t define(const char *name)
{
    static const char path[] = MANAGED_MODULE_PATH;
    uint64_t key = hash_text(path, 0);
    uint64_t offset = hash_text(name, 0) & LOCATION_OFFSET_MASK;
    uint64_t module = modules_invent(&(struct event){
        .kind = EVENT_MODULE, .field = {key}, .text = path, .text_size = strlen(path)});
    struct event symbol = {
        .kind = EVENT_SYMBOL, .field = {key, offset}, .text = name, .text_size = strlen(name)};
    if (!module || !definitions_put(&symbol))
        return 0;
    return (uint32_t)modules_invent(
        &(struct event){.kind = EVENT_LOCATION, .field = {module, offset}});
}

uint32_t methods_location_of_name(const char *name)
{
    definitions_lock();
    uint32_t location = define(name);
    definitions_unlock();
    return location;
}

uint32_t methods_location(MonoMethod *method)
{
    definitions_lock();
    uint32_t location = (uint32_t)map_get(&locations, (uintptr_t)method);
    definitions_unlock();
    if (location)
        return location;

    struct host_state host = host_save();
    char *name = mono_method_full_name(method, true);
    definitions_lock();
    if ((location = define(name)))
        map_put(&locations, (uintptr_t)method, location);
    definitions_unlock();
    mono_free(name);
    host_restore(host);
    return location;
}

uint32_t methods_learn(struct thread *thread, MonoMethod *method)
{
    uint32_t location = methods_location(method);
    if (location)
        map_put(&thread->managed->locations, (uintptr_t)method, location);
    return location;
}

MonoJitInfo *methods_code_at(MonoDomain *domain, uintptr_t pc)
{
    MonoDomain *root = mono_get_root_domain();
    MonoJitInfo *info = mono_jit_info_table_find(domain, (void *)pc);
    return info || domain == root ? info : mono_jit_info_table_find(root, (void *)pc);
}

void methods_forget(void)
{
    definitions_lock();
    map_deinit(&locations);
    definitions_unlock();
}
