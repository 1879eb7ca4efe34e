/* Types, methods, stacks and threads: gives them ids, and names them when the file does. */
#include "common/hash.h"
#include "decode/mlpd/decoder.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { METADATA_NAME = 0, METADATA_LOAD = 2, METADATA_UNLOAD = 4 };
enum { OF_CLASS = 1, OF_IMAGE, OF_ASSEMBLY, OF_DOMAIN, OF_THREAD, OF_CONTEXT, OF_VTABLE };

/* How many earlier threads with the same pthread_t a late record is compared with. */
enum { MAX_THREADS_BACK = 1024 };

struct mlpd_type {
    const char *name; /* NULL until the class has been defined */
    uint32_t next;    /* another id of the same class, which waits for that name too */
    uint64_t identity;
    const char *assemblies;
};

const char *definitions_string(struct decoder *decoder, const char *text)
{
    struct map *strings = &decoder->definitions.strings;
    uint64_t hash = hash_bytes(text, strlen(text), 0);
    char *copy = (char *)map_get(strings, hash);
    if (copy)
        return copy;
    if ((copy = strdup(text)) && map_put(strings, hash, (uintptr_t)copy))
        return copy;
    free(copy);
    decoder->out_of_memory = true;
    return "";
}

static struct mlpd_type *type_at(const struct decoder *decoder, uint64_t id)
{
    return TABLE_ROW(&decoder->definitions.types, struct mlpd_type, id - 1);
}

/* A TYPE or a SYMBOL. The origin may be NULL. */
static void announce(struct decoder *decoder, struct event event, const char *name,
                     const struct origin *origin)
{
    char text[EVENT_MAX_TEXT];
    size_t size = strnlen(name, sizeof text - 1);
    memcpy(text, name, size);
    if (event.kind == EVENT_SYMBOL)
        text[size++] = '\0'; /* it has no file */
    event.text = text;
    event.text_size = origin_append(text, size, sizeof text, origin);
    decoder_define(decoder, event);
}

static uint32_t add_type(struct decoder *decoder, uint64_t pointer)
{
    struct definitions *definitions = &decoder->definitions;
    if (definitions->types.count + 1 >= MAX_TYPES ||
        !decoder_push(decoder, &definitions->types, sizeof(struct mlpd_type)))
        return 0;
    decoder_put(decoder, &definitions->type_ids, pointer, definitions->types.count);
    return (uint32_t)definitions->types.count;
}

/* A type may be used before it is defined, so it starts with a name that is only its own. */
uint32_t definitions_new_type(struct decoder *decoder, uint64_t pointer)
{
    char name[64];
    snprintf(name, sizeof name, "unresolved class 0x%" PRIx64, pointer);
    uint32_t id = add_type(decoder, pointer);
    if (id)
        announce(decoder, (struct event){.kind = EVENT_TYPE, .field = {id}}, name, NULL);
    return id;
}

const char *definitions_type_name(const struct decoder *decoder, uint64_t pointer)
{
    const struct mlpd_type *type =
        type_at(decoder, map_get(&decoder->definitions.type_ids, pointer));
    return type ? type->name : NULL;
}

static void name_type(struct decoder *decoder, uint64_t id, struct mlpd_type as)
{
    struct origin origin = {.identity = as.identity};
    snprintf(origin.assemblies, sizeof origin.assemblies, "%s", as.assemblies);
    for (struct mlpd_type *type; (type = type_at(decoder, id)) && !type->name; id = type->next) {
        as.next = type->next;
        *type = as;
        announce(decoder, (struct event){.kind = EVENT_TYPE, .field = {id}}, as.name, &origin);
    }
}

/* An address that had another name or origin belongs to a class that has been unloaded. */
static void define_class(struct decoder *decoder, uint64_t class, uint64_t image, const char *name)
{
    struct origin origin = origins_of_class(decoder, class, image, name);
    struct mlpd_type type = {definitions_string(decoder, name), .identity = origin.identity,
                             .assemblies = definitions_string(decoder, origin.assemblies)};
    uint64_t id = map_get(&decoder->definitions.type_ids, class);
    const struct mlpd_type *known = type_at(decoder, id);
    bool is_other =
        known && known->name && (known->name != type.name || known->identity != type.identity);
    name_type(decoder, !known || is_other ? add_type(decoder, class) : id, type);
}

static void define_vtable(struct decoder *decoder, uint64_t vtable, uint64_t class)
{
    struct map *ids = &decoder->definitions.type_ids;
    uint64_t early_id = definitions_type_name(decoder, vtable) ? 0 : map_get(ids, vtable);
    uint64_t id = map_get(ids, class);
    if (!id && early_id) {
        decoder_put(decoder, ids, class, early_id);
        return;
    }
    id = id ? id : definitions_new_type(decoder, class);
    struct mlpd_type *type = type_at(decoder, id);
    struct mlpd_type *early = type_at(decoder, early_id);
    decoder_put(decoder, ids, vtable, id);
    if (type && type->name) {
        name_type(decoder, early_id, *type);
    } else if (type && early && early != type) {
        early->next = type->next;
        type->next = (uint32_t)early_id;
    }
}

uint32_t definitions_location(struct decoder *decoder, uint64_t module, uint64_t offset)
{
    if (!decoder_push(decoder, &decoder->definitions.names, sizeof(const char *)))
        return 0;
    decoder_define(decoder, (struct event){.kind = EVENT_LOCATION, .field = {module, offset}});
    return (uint32_t)decoder->definitions.names.count;
}

static const char **name_at(const struct decoder *decoder, uint32_t location)
{
    return TABLE_ROW(&decoder->definitions.names, const char *, (uint64_t)location - 1);
}

static void name_location(struct decoder *decoder, uint32_t location, uint64_t module,
                          uint64_t offset, const char *name, const struct origin *origin)
{
    const char **known = name_at(decoder, location);
    if (!known || *known)
        return;
    *known = name;
    announce(decoder, (struct event){.kind = EVENT_SYMBOL, .field = {module, offset}}, name,
             origin);
}

void definitions_name_location(struct decoder *decoder, uint32_t location, uint64_t module,
                               uint64_t offset, const char *name)
{
    name_location(decoder, location, module, offset, name, NULL);
}

/* Its offset is its location, since a freed method's pointer is given out again. */
uint32_t definitions_new_method(struct decoder *decoder, uint64_t method)
{
    struct definitions *definitions = &decoder->definitions;
    uint32_t location = definitions_location(decoder, MODULE_MANAGED, definitions->names.count + 1);
    decoder_put(decoder, &definitions->methods, method, location);
    *recent_method(decoder, method) = (struct map_entry){method, location};
    return location;
}

void read_method_definition(struct decoder *decoder, struct buffer *buffer)
{
    struct definitions *definitions = &decoder->definitions;
    uint64_t method = read_method_pointer(buffer);
    uint64_t code = read_pointer(buffer);
    uint64_t size = read_number(buffer);
    const char *name = definitions_string(decoder, read_string(buffer));
    if (buffer->cursor.failed)
        return;
    uint32_t location = (uint32_t)map_get(&definitions->methods, method);
    const char *known = location ? *name_at(decoder, location) : NULL;
    if (known && known != name) {
        map_deinit(&definitions->backtraces);
        definitions->backtrace_ends.count = 0;
        location = 0;
    }
    location = location ? location : definitions_new_method(decoder, method);
    struct origin origin;
    name_location(decoder, location, MODULE_MANAGED, location, name,
                  origins_of_method(decoder, method, name, &origin) ? &origin : NULL);
    struct span *span =
        code && size ? decoder_push(decoder, &decoder->samples.code.items, sizeof *span) : NULL;
    if (span)
        *span = (struct span){code, size, location};
    if (code)
        DECODER_ADD(decoder, buffer, EVENT_JIT_METHOD, code, size, location, 0);
}

uint32_t definitions_stack(struct decoder *decoder, uint32_t caller, uint32_t location)
{
    struct map *ids = &decoder->definitions.stack_ids;
    uint64_t key = (uint64_t)caller << 32 | location;
    uint64_t id = map_get(ids, key);
    if (id)
        return (uint32_t)id;
    if (ids->count >= MAX_STACKS)
        return caller;
    id = ids->count + 1;
    decoder_put(decoder, ids, key, id);
    decoder_define(decoder, (struct event){.kind = EVENT_STACK, .field = {id - caller, location}});
    if (id == MAX_STACKS)
        decoder_define(decoder,
                       event_warning(false, "there are too many stacks; new ones are cut"));
    return (uint32_t)id;
}

uint32_t definitions_cut(struct decoder *decoder)
{
    struct definitions *definitions = &decoder->definitions;
    if (!definitions->cut_location)
        definitions->cut_location = definitions_location(decoder, 0, MARK_CUT);
    return definitions_stack(decoder, 0, definitions->cut_location);
}

uint32_t read_new_backtrace(struct decoder *decoder, struct buffer *buffer, uint64_t count,
                            uint64_t key)
{
    struct definitions *definitions = &decoder->definitions;
    uint32_t stack = count + 1 == decoder->frame_limit ? definitions_cut(decoder) : 0;
    stack = definitions_stack(decoder, stack, method_location(decoder, buffer));
    while (count-- && !buffer->cursor.failed)
        stack = definitions_stack(decoder, stack, read_method(decoder, buffer));
    struct backtrace_end *end;
    if (key && !buffer->cursor.failed && definitions->backtrace_ends.count < MAX_STACKS &&
        (end = decoder_push(decoder, &definitions->backtrace_ends, sizeof *end))) {
        *end = (struct backtrace_end){buffer->method, stack};
        decoder_put(decoder, &definitions->backtraces, key, definitions->backtrace_ends.count);
    }
    return stack;
}

static void name_thread(struct decoder *decoder, uint32_t id, uint64_t pthread, const char *name)
{
    struct event event = {.kind = EVENT_THREAD, .thread = id, .field = {id, pthread}};
    event_set_text(&event, name);
    decoder_define(decoder, event);
}

static uint32_t add_thread(struct decoder *decoder, uint64_t pthread, uint64_t time_ns,
                           uint32_t previous)
{
    struct definitions *definitions = &decoder->definitions;
    struct mlpd_thread *thread = decoder_push(decoder, &definitions->threads, sizeof *thread);
    if (!thread)
        return 0;
    *thread = (struct mlpd_thread){time_ns, .previous = previous};
    uint32_t id = (uint32_t)definitions->threads.count;
    decoder_put(decoder, &definitions->thread_ids, pthread, id);
    name_thread(decoder, id, pthread, "");
    return id;
}

uint32_t definitions_thread(struct decoder *decoder, uint64_t pthread, uint64_t time_ns)
{
    uint32_t id = (uint32_t)map_get(&decoder->definitions.thread_ids, pthread);
    if (!id)
        return pthread ? add_thread(decoder, pthread, 0, 0) : 0;
    for (int i = 0; i < MAX_THREADS_BACK && decoder_thread(decoder, id)->started_ns > time_ns; i++)
        id = decoder_thread(decoder, id)->previous;
    return id;
}

static void read_thread(struct decoder *decoder, struct buffer *buffer, unsigned subtype,
                        uint64_t pthread)
{
    const char *name = subtype == METADATA_NAME ? read_string(buffer) : NULL;
    uint32_t id = definitions_thread(decoder, pthread, name ? buffer->time_ns : UINT64_MAX);
    struct mlpd_thread *thread = decoder_thread(decoder, id);
    if (!thread || buffer->cursor.failed)
        return;
    decoder->thread_starts += subtype == METADATA_LOAD;
    decoder->thread_ends += subtype == METADATA_UNLOAD;
    if (name) {
        name_thread(decoder, id, pthread, name);
    } else if (subtype == METADATA_UNLOAD) {
        thread->ended = true;
        array_deinit(&thread->open_frames);
        decoder_add(decoder, buffer, EVENT_THREAD_END)->thread = id;
    } else if (thread->ended) {
        uint32_t next = add_thread(decoder, pthread, buffer->time_ns, id);
        buffer->thread = buffer->thread == id ? next : buffer->thread;
    }
}

static void add_unit(struct decoder *decoder, const struct buffer *buffer, unsigned subtype,
                     const uint64_t unit[LOAD_PARENT + 1], const char *name)
{
    if (subtype == METADATA_UNLOAD)
        DECODER_ADD(decoder, buffer, EVENT_UNLOAD, unit[LOAD_KIND], unit[LOAD_ID]);
    else
        DECODER_ADD_WHOLE(decoder, buffer, EVENT_LOAD, name, unit[LOAD_KIND], unit[LOAD_ID],
                          unit[LOAD_PARENT]);
}

static void read_image(struct decoder *decoder, struct buffer *buffer, unsigned subtype,
                       uint64_t id)
{
    const char *path = read_string(buffer);
    add_unit(decoder, buffer, subtype, (uint64_t[]){UNIT_IMAGE, id, 0}, path);
    if (subtype == METADATA_LOAD)
        origins_load_image(decoder, id, path,
                           decoder_version(decoder) >= 16 ? read_string(buffer) : "");
    else
        origins_unload_image(decoder);
}

void read_metadata(struct decoder *decoder, struct buffer *buffer, unsigned subtype)
{
    uint64_t kind = read_byte(buffer);
    uint64_t id = read_pointer(buffer);
    buffer->cursor.failed |=
        (subtype != METADATA_NAME && subtype != METADATA_LOAD && subtype != METADATA_UNLOAD) ||
        kind < OF_CLASS || kind > OF_VTABLE;
    bool has_parent = kind == OF_CLASS || kind == OF_CONTEXT || kind == OF_VTABLE ||
                      (kind == OF_ASSEMBLY && decoder_version(decoder) > 13);
    uint64_t parent = has_parent ? read_pointer(buffer) : 0;
    if (kind == OF_CLASS) {
        const char *name = read_string(buffer);
        if (subtype == METADATA_LOAD && !buffer->cursor.failed)
            define_class(decoder, id, parent, name);
    } else if (kind == OF_VTABLE) {
        uint64_t class = read_pointer(buffer);
        if (subtype == METADATA_LOAD && !buffer->cursor.failed)
            define_vtable(decoder, id, class);
    } else if (kind == OF_THREAD) {
        read_thread(decoder, buffer, subtype, id);
    } else if (kind == OF_IMAGE) {
        read_image(decoder, buffer, subtype, id);
    } else if (kind == OF_ASSEMBLY) {
        add_unit(decoder, buffer, subtype, (uint64_t[]){UNIT_ASSEMBLY, id, parent},
                 read_string(buffer));
    } else if (kind == OF_CONTEXT) {
        add_unit(decoder, buffer, subtype, (uint64_t[]){UNIT_CONTEXT, id, parent}, "");
        /* The format has no end mark, but the first context goes only when the runtime does. */
        decoder->saw_shutdown |= subtype == METADATA_UNLOAD && !id && !parent;
    } else {
        add_unit(decoder, buffer, subtype, (uint64_t[]){UNIT_DOMAIN, id, 0},
                 subtype == METADATA_NAME ? read_string(buffer) : "");
    }
}

void definitions_deinit(struct definitions *definitions)
{
    ARRAY_EACH (&definitions->threads, struct mlpd_thread, thread)
        array_deinit(&thread->open_frames);
    MAP_EACH (&definitions->strings, entry)
        free((void *)entry->value);
    map_deinit(&definitions->type_ids);
    array_deinit(&definitions->types);
    map_deinit(&definitions->methods);
    array_deinit(&definitions->names);
    map_deinit(&definitions->stack_ids);
    map_deinit(&definitions->backtraces);
    array_deinit(&definitions->backtrace_ends);
    map_deinit(&definitions->thread_ids);
    array_deinit(&definitions->threads);
    map_deinit(&definitions->strings);
}
