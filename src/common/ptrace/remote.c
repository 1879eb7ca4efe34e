#include "common/ptrace/remote.h"

#include <dirent.h>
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

bool remote_write(pid_t pid, uint64_t address, const void *data, size_t size)
{
    struct iovec here = {(void *)data, size};
    struct iovec there = {(void *)address, size};
    return process_vm_writev(pid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
static struct remote_mapping parse_mapping(char *line)
{
    static const char mark[] = " (deleted)";
    struct remote_mapping mapping = {.start = strtoull(line, &line, 16)};
    mapping.end = strtoull(line + 1, &line, 16);
    mapping.readable = line[1] == 'r';
    mapping.writable = line[2] == 'w';
    mapping.executable = line[3] == 'x';
    mapping.shared = line[4] == 's';
    mapping.offset = strtoull(line + 5, &line, 16);
    mapping.inode = strtoull(line + 1 + strcspn(line + 1, " "), &line, 10);
    line += strspn(line, " ");
    size_t length = strcspn(line, "\n");
    mapping.deleted =
        length > strlen(mark) && strncmp(line + length - strlen(mark), mark, strlen(mark)) == 0;
    mapping.path = strndup(line, length - (mapping.deleted ? strlen(mark) : 0));
    return mapping;
}

int remote_read_mappings(pid_t pid, struct array *mappings)
{
    remote_free_mappings(mappings);
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return -errno;
    int rc = 0;
    char *line = NULL;
    for (size_t capacity = 0; rc == 0 && getline(&line, &capacity, file) > 0;) {
        struct remote_mapping mapping = parse_mapping(line);
        if (!mapping.path || !array_append(mappings, sizeof mapping, &mapping, 1)) {
            free(mapping.path);
            rc = -ENOMEM;
        }
    }
    free(line);
    fclose(file);
    return rc;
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

int remote_list_threads(pid_t pid, struct array *tids)
{
    tids->count = 0;
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return -errno;
    int rc = 0;
    for (const struct dirent *entry; rc == 0 && (entry = readdir(folder));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (tid > 0 && !array_append(tids, sizeof tid, &tid, 1))
            rc = -ENOMEM;
    }
    closedir(folder);
    return rc;
}
