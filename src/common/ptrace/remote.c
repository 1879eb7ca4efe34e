#include "common/ptrace/remote.h"

#include "common/macros.h"
#include "common/procfs/maps.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

bool remote_read(pid_t pid, uint64_t address, void *out, size_t size)
{
    struct iovec here = {out, size};
    struct iovec there = {(void *)address, size};
    return process_vm_readv(pid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

uint64_t remote_search(pid_t pid, const struct remote_mapping *mapping, const void *bytes,
                       size_t size)
{
    uint8_t chunk[32768];
    for (uint64_t at = mapping->start; at < mapping->end; at += sizeof chunk - size) {
        size_t length = mapping->end - at < sizeof chunk ? mapping->end - at : sizeof chunk;
        const uint8_t *found =
            remote_read(pid, at, chunk, length) ? memmem(chunk, length, bytes, size) : NULL;
        if (found)
            return at + (uint64_t)(found - chunk);
    }
    return 0;
}

bool remote_write(pid_t pid, uint64_t address, const void *data, size_t size)
{
    struct iovec here = {(void *)data, size};
    struct iovec there = {(void *)address, size};
    return process_vm_writev(pid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

struct listing {
    struct array *mappings;
    bool short_of_memory;
};

/* A mapping that has grown over those before it takes their place. */
static void drop_from(struct array *mappings, uint64_t address)
{
    for (; mappings->count; mappings->count--) {
        struct remote_mapping *last =
            ARRAY_AT(mappings, struct remote_mapping, mappings->count - 1);
        if (last->start < address) {
            last->end = MIN(last->end, address);
            return;
        }
        free(last->path);
    }
}

static void list_mapping(void *context, const struct maps_entry *entry)
{
    struct listing *listing = context;
    drop_from(listing->mappings, entry->start);
    struct remote_mapping mapping = {
        entry->start,    entry->end,        entry->offset, entry->inode,   entry->readable,
        entry->writable, entry->executable, entry->shared, entry->deleted, strdup(entry->path)};
    if (!mapping.path || !array_append(listing->mappings, sizeof mapping, &mapping, 1)) {
        free(mapping.path);
        listing->short_of_memory = true;
    }
}

int remote_read_mappings(pid_t pid, struct array *mappings)
{
    remote_free_mappings(mappings);
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    struct maps_buffer buffer;
    struct listing listing = {.mappings = mappings};
    int rc = maps_read(path, &buffer, list_mapping, &listing);
    return listing.short_of_memory ? -ENOMEM : rc;
}

void remote_free_mappings(struct array *mappings)
{
    ARRAY_EACH (mappings, struct remote_mapping, mapping)
        free(mapping->path);
    array_deinit(mappings);
}

static int compare_address(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct remote_mapping *mapping = item;
    return address < mapping->start ? -1 : address >= mapping->end;
}

const struct remote_mapping *remote_mapping_at(const struct array *mappings, uint64_t address)
{
    return mappings->count ? bsearch(&address, mappings->items, mappings->count,
                                     sizeof(struct remote_mapping), compare_address)
                           : NULL;
}

const struct remote_mapping *remote_code_of(const struct array *mappings,
                                            enum glibc_library library)
{
    /* From the top, where the loader puts what the program started with. */
    for (size_t i = mappings->count; i-- > 0;) {
        const struct remote_mapping *mapping = ARRAY_AT(mappings, const struct remote_mapping, i);
        if (mapping->executable && glibc_library_of(mapping->path) == library)
            return mapping;
    }
    return NULL;
}

const struct remote_mapping *remote_code_named(const struct array *mappings, const char *text)
{
    ARRAY_EACH (mappings, const struct remote_mapping, mapping) {
        if (mapping->executable && strstr(mapping->path, text))
            return mapping;
    }
    return NULL;
}
