/* Gives each class an id, and names it to the daemon. 0 stands for an unknown type. */
#ifndef AGENT_MONO_HEAP_TYPES_H
#define AGENT_MONO_HEAP_TYPES_H

#include "agent/mono/managed.h"

enum { TYPES_MAX_PLAIN_NAME = 1024 };

/* Not while the world is stopped. */
uint32_t types_id(MonoClass *class);

/* For a pause. False if a stopped thread was in the middle of a change. */
bool types_hold(void);
uint32_t types_id_while_held(MonoClass *class);
void types_release(void);

/* The name without generic arguments. Takes no lock. */
void types_plain_name(MonoClass *class, char name[TYPES_MAX_PLAIN_NAME]);

/* Completes the names that were given in a pause. */
void types_complete_names(void);
/* The runtime is freeing classes, so their addresses may come back as others. */
void types_forget(void);

/* As the allocator rounds it. The runtime gives only the low 32 bits. */
static inline uint64_t types_object_size(MonoObject *object)
{
    return ((uint64_t)mono_object_get_size_internal(object) + 7) & ~UINT64_C(7);
}

/* The whole of it. Only a plain vector can reach 4 GiB. */
static inline uint64_t types_array_size(MonoObject *object, uint32_t element_size)
{
    const struct array_head *head = (const struct array_head *)object;
    return head->bounds ? types_object_size(object)
                        : (sizeof *head + (uint64_t)head->length * element_size + 7) & ~UINT64_C(7);
}

#endif
