#include "agent/mono/stacks/methods.h"

#include "agent/core/stream/definitions.h"
#include "agent/mono/origins.h"
#include "agent/mono/tools.h"
#include "common/hash.h"
#include "protocol/managed_names.h"

static PER_IMAGE struct map locations; /* by methods_key; under the definitions lock */

/* The offset is a hash of what it reads as, so that a method compiled again stays the same. */
static uint32_t define(const char *name, const MonoDebugSourceLocation *source,
                       const struct origin *origin)
{
    static const char path[] = MANAGED_MODULE_PATH;
    bool has_line = source && source->source_file && source->row != HIDDEN_LINE;
    const char *file = has_line ? source->source_file : "";
    uint64_t line = has_line ? source->row : 0;
    uint64_t key = hash_text(path, 0);
    uint64_t offset = hash_text(name, hash_text(file, line + (origin ? origin->identity : 0))) &
                      LOCATION_OFFSET_MASK;
    uint64_t module = modules_invent(&(struct event){
        .kind = EVENT_MODULE, .field = {key}, .text = path, .text_size = strlen(path)});
    struct event symbol = {.kind = EVENT_SYMBOL, .field = {key, offset, [SYMBOL_LINE] = line}};
    if (!module || !tools_put_with_origin(symbol, name, file, origin))
        return 0;
    return (uint32_t)modules_invent(
        &(struct event){.kind = EVENT_LOCATION, .field = {module, offset}});
}

uint32_t methods_location_of_name(const char *name)
{
    definitions_lock();
    uint32_t location = define(name, NULL, NULL);
    definitions_unlock();
    return location;
}

uint32_t methods_location_in(MonoMethod *method, int32_t il_offset)
{
    uint64_t key = methods_key(method, il_offset);
    definitions_lock();
    uint32_t location = (uint32_t)map_get(&locations, key);
    definitions_unlock();
    /* A callback's wrapper is entered before it makes its thread known to the runtime. */
    if (location || !mono_thread_info_current_unchecked())
        return location;

    struct host_state host = host_save();
    char *name = mono_method_full_name(method, true);
    MonoDebugMethodInfo *symbols = il_offset < 0 ? NULL : mono_debug_lookup_method(method);
    MonoDebugSourceLocation *source =
        symbols ? mono_debug_method_lookup_location(symbols, il_offset) : NULL;
    /* One wrapper is as good as another of its name. */
    bool is_own = !string_starts_with(name, "(wrapper ") || managed_is_extern(name);
    struct origin origin = is_own ? origins_of_method(method) : (struct origin){0};
    definitions_lock();
    if ((location = define(name, source, is_own ? &origin : NULL)))
        map_put(&locations, key, location);
    definitions_unlock();
    mono_debug_free_source_location(source);
    mono_free(name);
    host_restore(host);
    return location;
}

int32_t methods_il_offset(MonoDomain *domain, MonoMethod *method, uint32_t code_offset)
{
    MonoDebugSourceLocation *source =
        mono_debug_lookup_source_location(method, code_offset, domain);
    int32_t il_offset = source ? (int32_t)source->il_offset : -1;
    mono_debug_free_source_location(source);
    MonoDomain *root = mono_get_root_domain();
    return il_offset >= 0 || domain == root ? il_offset
                                            : methods_il_offset(root, method, code_offset);
}

uint32_t methods_location_at(MonoDomain *domain, MonoJitInfo *code, uintptr_t pc)
{
    MonoMethod *method = mono_jit_info_get_method(code);
    uint32_t offset = (uint32_t)(pc - (uintptr_t)mono_jit_info_get_code_start(code));
    return methods_location_in(method, methods_il_offset(domain, method, offset));
}

uint32_t methods_learn(struct thread *thread, MonoMethod *method)
{
    uint32_t location = methods_location_in(method, -1);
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
