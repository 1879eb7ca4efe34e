/* The one hook behind all entry points, which reads each call as its row of the table says. */
#include "agent/core/modules/dynsym.h"
#include "agent/core/stream/definitions.h"
#include "agent/core/threads/escape.h"
#include "agent/native/builtin/hints.h"
#include "agent/native/heap/allocator.h"
#include "agent/native/heap/entry_points.h"
#include "agent/native/heap/stubs_x86_64.h"
#include "agent/native/scan/reused.h"
#include "agent/native/scan/slack.h"

enum { ARENA_MIB_LENGTH = 3 };

typedef uintptr_t any_function(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e,
                               uintptr_t f);

struct call {
    const struct entry *entry;
    const uintptr_t *arguments;
    const uint64_t *frame;
};

/* By stub. Not per image, since a program may keep a hook's address past a detach. */
static struct entry entries[STUB_COUNT];
static size_t entry_count;

THREAD_LOCAL const void *entry_last_block;

static uintptr_t find_usable_size(const struct link_map *module)
{
    static const char names[][24] = {"mi_usable_size", "tc_malloc_size", "je_malloc_usable_size",
                                     "malloc_usable_size"};
    void *function = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(names) && !function; i++)
        function = dynsym_address(module, names[i]);
    return function && entry_points_allocator(module) ? (uintptr_t)function : 0;
}

uintptr_t entry_hook_create(const struct entry *entry)
{
    if (entry_count == STUB_COUNT)
        return 0;
    entries[entry_count] = *entry;
    if (entry->point->size)
        entries[entry_count].usable_size = find_usable_size(entry->module);
    return (uintptr_t)stubs[entry_count++];
}

static uintptr_t argument(const struct call *call, unsigned place)
{
    return call->arguments[place - 1];
}

static uintptr_t call_real(const struct call *call)
{
    const uintptr_t *all = call->arguments;
    return ((any_function *)call->entry->address)(all[0], all[1], all[2], all[3], all[4], all[5]);
}

/* Hooks that the allocator reaches from there pass straight through. */
static uintptr_t delegate(const struct call *call)
{
    if (thread_slot.state != THREAD_OUTSIDE)
        return call_real(call);
    thread_set_state(THREAD_DELEGATING);
    uintptr_t result = call_real(call);
    thread_leave();
    return result;
}

static void *given_block(const struct call *call)
{
    void *given = (void *)argument(call, call->entry->point->block);
    return given && call->entry->point->is_indirect ? *(void **)given : given;
}

static void *resulting_block(const struct call *call, uintptr_t result)
{
    if (!call->entry->point->is_indirect)
        return (void *)result;
    return (int)result ? NULL : given_block(call);
}

static size_t requested_size(const struct call *call)
{
    const struct entry_point *point = call->entry->point;
    size_t size = argument(call, point->size);
    bool overflows =
        point->count && __builtin_mul_overflow(argument(call, point->count), size, &size);
    return overflows ? SIZE_MAX : size;
}

static size_t size_of(const struct call *call, const void *block)
{
    if (call->entry->point->size)
        return requested_size(call);
    if (call->entry->point->action != ENTRY_COPY_WIDE)
        return strlen(block) + 1;
    const uint16_t *end = block;
    while (*end)
        end++;
    return (uintptr_t)(end + 1) - (uintptr_t)block;
}

static bool clears(const struct call *call)
{
    return (call->entry->planned || call->entry->usable_size) &&
           atomic_load_explicit(&reused_clears_entries, memory_order_relaxed);
}

/* While delegating. 0 if it cannot be told. */
static size_t usable_size(const struct call *call, void *block)
{
    const struct entry *entry = call->entry;
    uintptr_t function = entry->planned && entry->planned->usable_size
                             ? entry->module->l_addr + entry->planned->usable_size
                             : entry->usable_size;
    if (!function || !block)
        return 0;
    size_t size = ((size_t(*)(void *))function)(block);
    slack_note(size, false);
    return size;
}

static void clear_new_block(const struct call *call, void *block, size_t size)
{
    thread_set_state(THREAD_DELEGATING);
    size_t usable = usable_size(call, block);
    reused_clear_entry(block, 0, reused_extent(call->entry->point->name, size, usable));
    thread_leave();
}

/* As delegate, and clears what the block gains. */
static uintptr_t resize_and_clear(const struct call *call, void *block, size_t size)
{
    bool was_outside = thread_slot.state == THREAD_OUTSIDE;
    thread_set_state(THREAD_DELEGATING);
    unsigned place = call->entry->planned ? call->entry->planned->old_size : 0;
    size_t kept = place ? argument(call, place) : usable_size(call, block);
    uintptr_t result = call_real(call);
    void *moved = resulting_block(call, result);
    size_t usable = usable_size(call, moved);
    if (block && !kept)
        reused_note_uncleared();
    else
        reused_clear_entry(moved, moved == block ? kept : MIN(kept, size),
                           reused_extent(call->entry->point->name, size, usable));
    if (was_outside)
        thread_leave();
    return result;
}

static uintptr_t record_result(const struct call *call, uintptr_t result)
{
    void *block = resulting_block(call, result);
    size_t size = block ? size_of(call, block) : 0;
    if (block && clears(call) && call->entry->point->size && !call->entry->point->count)
        clear_new_block(call, block, size);
    if (block && allocator_wants(size))
        allocator_end(allocator_begin(call->entry->point->name, call->frame), EVENT_ALLOC, block,
                      size);
    entry_last_block = block;
    return result;
}

/* Not delegated, since what a new_handler does is the program's own doing. */
static uintptr_t hook_new(const struct call *call)
{
    entry_last_block = NULL;
    uintptr_t result = call_real(call);
    return (uintptr_t)entry_last_block == result ? result : record_result(call, result);
}

static uintptr_t hook_resize(const struct call *call)
{
    void *block = given_block(call);
    size_t size = requested_size(call);
    bool is_late = allocator_free_is_late(agent_mode());
    struct resizing resizing = allocator_begin_resize(call->entry->point->name, block,
                                                      allocator_wants(size), is_late, call->frame);
    uintptr_t result = clears(call) && call->entry->point->action != ENTRY_EXTEND
                           ? resize_and_clear(call, block, size)
                           : delegate(call);
    void *moved = resulting_block(call, result);
    if (call->entry->point->action == ENTRY_EXTEND) {
        /* It returns the size that the block now has, of which `extra` bytes more were asked. */
        size_t extra = argument(call, call->entry->point->size + 1U);
        moved = result >= size ? block : NULL;
        size += MIN(result - size, extra);
    }
    bool has_failed = !moved && size && call->entry->point->action != ENTRY_RESIZE_OR_FREE;
    allocator_end_resize(resizing, moved, size, has_failed);
    return result;
}

static uintptr_t hook_free(const struct call *call)
{
    if (UNLIKELY(agent_mode() & MODE_ATTENTION))
        attention_give();
    uint32_t mode = agent_mode();
    if (allocator_wants_free(given_block(call), mode))
        allocator_record_free(given_block(call), mode);
    return delegate(call);
}

static uintptr_t hook_measure(const struct call *call)
{
    uintptr_t size = delegate(call);
    slack_note(size, true);
    return size;
}

static void warn_of_bulk(void *name)
{
    static PER_IMAGE _Atomic bool has_warned;
    if (!atomic_exchange(&has_warned, true))
        definitions_warn(true, 0,
                         "the program called %s to free or make many blocks at once, which is not "
                         "seen; live figures are not exact, and such blocks may seem leaked",
                         (const char *)name);
}

static bool is_bulk_name(const char *name)
{
    const char *last = name ? strrchr(name, '.') : NULL;
    if (last && strncmp(name, "arena.", strlen("arena.")) == 0)
        return strcmp(last, ".reset") == 0 || strcmp(last, ".destroy") == 0;
    return last && strcmp(name, "experimental.batch_alloc") == 0;
}

/* The numbers of a name differ between versions, so jemalloc is asked for them. */
static bool is_bulk_mib(const struct entry *entry, const size_t *mib, size_t length)
{
    static const char *const names[] = {"arena.0.reset", "arena.0.destroy",
                                        "experimental.batch_alloc"};
    if (length > ARENA_MIB_LENGTH)
        return false;
    bool is_prefixed = entry->point->name[0] == 'j';
    int (*translate)(const char *name, size_t *mib, size_t *length) =
        entry->translate_mib ? (void *)entry->translate_mib
                             : dynsym_address(entry->module, is_prefixed ? "je_mallctlnametomib"
                                                                         : "mallctlnametomib");
    for (size_t i = 0; translate && i < ARRAY_SIZE(names); i++) {
        size_t bulk[ARENA_MIB_LENGTH];
        size_t bulk_length = ARENA_MIB_LENGTH;
        if (translate(names[i], bulk, &bulk_length) == 0 && bulk_length == length &&
            bulk[0] == mib[0] && bulk[length - 1] == mib[length - 1])
            return true;
    }
    return false;
}

static uintptr_t hook_bulk(const struct call *call)
{
    const struct entry_point *point = call->entry->point;
    const void *first = (const void *)argument(call, 1);
    uintptr_t result = call_real(call);
    if (point->action == ENTRY_FREE_HEAP ||
        ((int)result == 0 && (point->action == ENTRY_CONTROL_BY_NAME
                                  ? is_bulk_name(first)
                                  : is_bulk_mib(call->entry, first, argument(call, 2)))))
        thread_run_inside(warn_of_bulk, (void *)point->name);
    return result;
}

uintptr_t entry_hook_call(const struct entry *entry, const uintptr_t *arguments,
                          const uint64_t *frame)
{
    const struct call call = {entry, arguments, frame};
    if (!(agent_mode() & MODE_FREES))
        return call_real(&call);
    /* The agent measures blocks itself. With no frame in between, that would look like a jump. */
    if (thread_slot.state != THREAD_OUTSIDE && call.entry->point->action != ENTRY_MEASURE)
        escape_examine_reentry();
    if (thread_slot.state != THREAD_OUTSIDE)
        return call_real(&call);
    switch (call.entry->point->action) {
    case ENTRY_NEW:
        return hook_new(&call);
    case ENTRY_COPY_PATH:
        return given_block(&call) ? delegate(&call) : record_result(&call, delegate(&call));
    case ENTRY_RESIZE:
    case ENTRY_RESIZE_OR_FREE:
    case ENTRY_EXTEND:
        return hook_resize(&call);
    case ENTRY_FREE:
        return hook_free(&call);
    case ENTRY_MEASURE:
        return hook_measure(&call);
    case ENTRY_INTERNAL:
        return delegate(&call);
    case ENTRY_FREE_HEAP:
    case ENTRY_CONTROL_BY_NAME:
    case ENTRY_CONTROL_BY_MIB:
        return hook_bulk(&call);
    default:
        return record_result(&call, delegate(&call));
    }
}

uintptr_t stub_called(size_t index, const uintptr_t *arguments, const uint64_t *frame)
{
    return entry_hook_call(&entries[index], arguments, frame);
}

EXPORT void hook_module_start(void) __asm__("__gmon_start__");

/*
 * Each library calls this before its constructors, which run before the agent's. Those may use an
 * allocator's own functions before anything has called a hook, and so started the agent.
 */
void hook_module_start(void)
{
    static bool has_looked;
    if (has_looked)
        return;
    has_looked = true;
    const struct link_map *module = agent_path() ? NULL : _r_debug.r_map;
    while (module && !entry_points_allocator(module))
        module = module->l_next;
    if (module || (!agent_path() && hints_in_memory()))
        thread_ensure_started();
}
