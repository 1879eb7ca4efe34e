#include "agent/mono/heap/types.h"

#include "agent/core/threads/mutex.h"
#include "agent/mono/origins.h"
#include "common/hash.h"
#include "common/strings.h"

#include <stdio.h>

struct unfinished {
    MonoClass *class;
    uint32_t id;
};

/* Not the definitions lock, which a thread that is stopped in native code may well hold. */
static PER_IMAGE struct mutex lock;
static PER_IMAGE struct map by_class;
static PER_IMAGE struct map by_name; /* so that a class which is loaded again stays one type */
static PER_IMAGE struct array unfinished;
static PER_IMAGE uint32_t last_id;
/* Makes the unload of a domain wait for the class that another thread is naming. */
static PER_IMAGE struct mutex naming;

/* With the lock. */
static bool send_name(struct thread *thread, uint32_t id, const char *name,
                      const struct origin *origin)
{
    static char text[EVENT_MAX_TEXT];
    size_t size = strnlen(name, sizeof text);
    size = origin_append(memcpy(text, name, size), size, sizeof text, origin);
    if (!thread || !lane_make_room(&thread->lane, size))
        return false;
    thread_emit_event(
        thread,
        &(struct event){.kind = EVENT_TYPE, .field = {id}, .text = text, .text_size = size});
    return true;
}

/* With the lock. A name without an origin will be replaced. */
static uint32_t define(struct thread *thread, MonoClass *class, const char *name,
                       const struct origin *origin)
{
    uint64_t key = origin ? hash_text(name, origin->identity) : 0;
    uint32_t id = origin ? (uint32_t)map_get(&by_name, key) : 0;
    if (!id) {
        if (last_id + 1 == MAX_TYPES || !send_name(thread, last_id + 1, name, origin))
            return 0;
        id = ++last_id;
    }
    if (origin)
        map_put(&by_name, key, id);
    map_put(&by_class, (uintptr_t) class, id);
    return id;
}

uint32_t types_id(MonoClass *class)
{
    mutex_lock(&lock);
    uint32_t id = (uint32_t)map_get(&by_class, (uintptr_t) class);
    mutex_unlock(&lock);
    if (id)
        return id;

    struct host_state host = host_save();
    struct thread *thread = managed_thread();
    char *name = mono_type_get_name(mono_class_get_type(class));
    struct origin origin = origins_of_class(class);
    mutex_lock(&lock);
    if (!(id = (uint32_t)map_get(&by_class, (uintptr_t) class)))
        id = define(thread, class, name, &origin);
    mutex_unlock(&lock);
    mono_free(name);
    host_restore(host);
    return id;
}

bool types_hold(void)
{
    return mutex_try_lock(&lock);
}

void types_release(void)
{
    mutex_unlock(&lock);
}

void types_plain_name(MonoClass *class, char name[TYPES_MAX_PLAIN_NAME])
{
    MonoClass *outer = mono_class_get_nesting_type(class);
    if (outer)
        types_plain_name(outer, name);
    else
        snprintf(name, TYPES_MAX_PLAIN_NAME, "%s", mono_class_get_namespace(class));
    string_append(name, TYPES_MAX_PLAIN_NAME, ".", "%s", mono_class_get_name(class));
}

uint32_t types_id_while_held(MonoClass *class)
{
    uint32_t id = (uint32_t)map_get(&by_class, (uintptr_t) class);
    if (id)
        return id;
    /* The runtime's own way to name a type allocates. */
    char name[TYPES_MAX_PLAIN_NAME];
    types_plain_name(class, name);
    bool whole = !strpbrk(name, "`[");
    /* The daemon renames by text, so instances of one generic type must differ meanwhile. */
    size_t used = strnlen(name, sizeof name - sizeof " #4294967295");
    if (!whole)
        snprintf(name + used, sizeof name - used, " #%u", last_id + 1);
    struct origin origin = whole ? origins_of_class(class) : (struct origin){0};
    id = define(managed_thread(), class, name, whole ? &origin : NULL);
    if (id && !whole) {
        array_append(&unfinished, sizeof(struct unfinished), &(struct unfinished){class, id}, 1);
        managed_request_deferred();
    }
    return id;
}

static bool take_unfinished(struct unfinished *out)
{
    mutex_lock(&lock);
    bool found = unfinished.count;
    if (found)
        *out = *ARRAY_AT(&unfinished, struct unfinished, --unfinished.count);
    mutex_unlock(&lock);
    return found;
}

static void lock_naming(void)
{
    mutex_lock(&naming);
}

void types_complete_names(void)
{
    managed_wait(lock_naming);
    for (struct unfinished type; take_unfinished(&type);) {
        char *name = mono_type_get_name(mono_class_get_type(type.class));
        struct origin origin = origins_of_class(type.class);
        struct thread *thread = managed_thread();
        mutex_lock(&lock);
        send_name(thread, type.id, name, &origin);
        mutex_unlock(&lock);
        mono_free(name);
    }
    mutex_unlock(&naming);
}

void types_forget(void)
{
    mutex_lock(&lock);
    map_deinit(&by_class);
    array_deinit(&unfinished);
    mutex_unlock(&lock);
}

const struct managed_part managed_types_part = {.deferred = types_complete_names};
