#include "clients/attach/names.h"

#include "common/io.h"
#include "common/procfs/processes.h"
#include "common/strings.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { SHOWN_CHOICES = 10, SHOWN_COMMAND = 60 };

/* Each argument ends with a NUL, and so does the whole. Returns the length. */
static size_t read_arguments(pid_t pid, char *text, size_t size)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/cmdline", pid);
    memset(text, 0, size);
    ssize_t length = io_read_text(path, text, size - 1);
    return length > 0 ? (size_t)length : 0;
}

static bool has_name(const struct process *process, const char *name)
{
    char text[PATH_MAX];
    read_arguments(process->pid, text, sizeof text);
    if (strcmp(process->name, name) == 0 || strcmp(basename(text), name) == 0)
        return true;
    /* The kernel cuts a long name short. A script has all of it after its interpreter's. */
    if (strncmp(process->name, name, PROCESS_NAME_SIZE - 1) == 0 &&
        strcmp(basename(text + strlen(text) + 1), name) == 0)
        return true;
    char link[32];
    snprintf(link, sizeof link, "/proc/%d/exe", process->pid);
    ssize_t length = readlink(link, text, sizeof text - 1);
    text[MAX(length, 0)] = '\0';
    char *mark = strstr(text, " (deleted)");
    if (mark)
        *mark = '\0';
    return strcmp(basename(text), name) == 0;
}

static bool descends_from_one(const struct array *all, const struct array *named,
                              const struct process *process)
{
    /* The list is not of one moment, so it may have a loop. */
    for (size_t i = 0; i < all->count && (process = processes_find(all, process->ppid)); i++) {
        if (processes_find(named, process->pid))
            return true;
    }
    return false;
}

static void add_choice(pid_t pid, struct error *error)
{
    char command[SHOWN_COMMAND];
    size_t length = read_arguments(pid, command, sizeof command);
    while (length && !command[length - 1])
        length--;
    for (size_t i = 0; i < length; i++) {
        if (!command[i])
            command[i] = ' ';
    }
    STRING_APPEND(error->message, "", " %d (%s)", pid, command);
}

static int pick_topmost(const struct array *all, const struct array *named, const char *name,
                        struct error *error)
{
    pid_t pid = 0;
    size_t count = 0;
    error_format(error, 0, "'%.100s' is ambiguous; name one of", name);
    ARRAY_EACH (named, const struct process, process) {
        if (descends_from_one(all, named, process) || count++ >= SHOWN_CHOICES)
            continue;
        STRING_APPEND(error->message, "", "%s", pid ? "," : "");
        add_choice(pid = process->pid, error);
    }
    if (count > SHOWN_CHOICES)
        STRING_APPEND(error->message, "", " and %zu more", count - SHOWN_CHOICES);
    if (!count)
        return error_set(error, -ESRCH, "no process is named '%.100s'; 'ps -e' lists them", name);
    return count == 1 ? pid : -EIO;
}

static int find_named(const char *name, struct error *error)
{
    struct array all = {0};
    struct array named = {0};
    int rc = processes_list(&all);
    ARRAY_EACH (&all, const struct process, process) {
        if (!process_is_tapline(process) && has_name(process, name) &&
            !array_append(&named, sizeof *process, process, 1))
            rc = -ENOMEM;
    }
    rc = rc < 0 ? error_set(error, -EIO, "cannot list the processes: %s", strerror(-rc))
                : pick_topmost(&all, &named, name, error);
    array_deinit(&all);
    array_deinit(&named);
    return rc;
}

int names_find_process(const char *text, struct error *error)
{
    char *end;
    long pid = strtol(text, &end, 10);
    if (*end)
        return find_named(text, error);
    return pid > 0 && pid <= INT_MAX
               ? (int)pid
               : error_set(error, -EINVAL, "'%.100s' is not a pid or a program's name", text);
}
