/* Allocations. */
#include "agent/core/stream/definitions.h"
#include "agent/mono/heap/types.h"
#include "agent/mono/stacks/frames.h"
#include "agent/native/heap/sampler.h"

union shape {
    struct {
        uint32_t type;
        int32_t size; /* for an array, minus that of an element; 0 for a string */
    };
    uint64_t bits;
};

static NOINLINE union shape learn(struct thread *thread, MonoObject *object)
{
    MonoClass *class = mono_vtable_class(object->vtable);
    union shape shape = {{types_id(class), 0}};
    if (mono_class_get_rank(class))
        shape.size = -mono_array_element_size(class);
    else if (class != mono_get_string_class())
        shape.size = (int32_t)types_object_size(object);
    if (shape.type)
        map_put(&thread->managed->shapes, (uintptr_t)object->vtable, shape.bits);
    return shape;
}

ALWAYS_INLINE bool picks(struct thread *thread, uint64_t size)
{
    return !sampler_skips(size) && sampler_picks(size) &&
           (!sampler.pick_mean || managed_put(thread, EVENT_PICK, &sampler.pick_mean));
}

static void on_allocation(MonoProfiler *unused, MonoObject *object)
{
    (void)unused;
    uint32_t mode = managed_mode();
    struct thread *thread = managed_enter(CLASS_ALLOC);
    if (!thread)
        return;
    union shape shape = {.bits = map_get(&thread->managed->shapes, (uintptr_t)object->vtable)};
    if (UNLIKELY(!shape.bits))
        shape = learn(thread, object);
    uint64_t size = shape.size > 0 ? (uint32_t)shape.size
                    : shape.size   ? types_array_size(object, (uint32_t)-shape.size)
                                   : types_object_size(object);

    if (!(mode & MODE_PICKS) || picks(thread, size)) {
        uint32_t stack = frames_capture(thread, __builtin_frame_address(0));
        /* A collection in the meantime has not moved it: it is pinned by our stack. */
        managed_put(thread, EVENT_OBJECT, (uint64_t[]){(uintptr_t)object, size, stack, shape.type});
    }
    thread_leave();
}

static void install(bool late)
{
    (void)late;
    static bool is_enabled;
    if (!(is_enabled = is_enabled || mono_profiler_enable_allocations()))
        definitions_warn(false, CLASS_ALLOC,
                         "Mono reports allocations only to a profiler that was there at its start; "
                         "start the program with 'tapline run --paused' to switch them on later");
}

static void follow(uint32_t mode)
{
    MANAGED_CALLBACK_IF(mode & CLASS_ALLOC, gc_allocation, on_allocation);
}

const struct managed_part managed_objects_part = {.install = install, .follow = follow};
