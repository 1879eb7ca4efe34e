/*
 * Obeys its arguments in turn. Those with an operand are "load:PATH", "call:SIZE", "cd:FOLDER",
 * "sh:COMMAND", and "open:FILE" and "memfd:FILE", which put the file or a copy at descriptor 100.
 * The others are "close", "move", "unload", "fork", "wait", "lock" and "locked". "exec" runs
 * descriptor 100 with the remaining arguments.
 */
#include "keep.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SLOT = 100 };

/* With these, the agent does not see the loader at work. */
#ifdef OWN_CALLS
void __libc_free(void *block);
void *__libc_calloc(size_t count, size_t size);

void free(void *block)
{
    __libc_free(block);
}

void *calloc(size_t count, size_t size)
{
    return __libc_calloc(count, size);
}
#endif

static void *library;

SITE static void in_program(size_t size)
{
    keep(malloc(size));
}

static bool call(size_t size)
{
    (library ? (void (*)(size_t))dlsym(library, "enter") : in_program)(size);
    return true;
}

static bool put_in_slot(int fd)
{
    return dup2(fd, SLOT) == SLOT && close(fd) == 0;
}

static bool copy_to_memory(const char *path)
{
    int fd = memfd_create("unpacked", 0);
    return sendfile(fd, open(path, O_RDONLY), NULL, 1 << 30) > 0 && put_in_slot(fd);
}

/* A lock of another kind conflicts with the process's own. */
static bool is_locked(void)
{
    struct flock lock = {.l_type = F_WRLCK};
    return fcntl(SLOT, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_RDLCK;
}

static bool go_on_in_child(void)
{
    int status = 1;
    if (fork())
        exit(wait(&status) < 0 || status);
    return true;
}

static bool is(const char *word, const char *verb)
{
    return strcspn(word, ":") == strlen(verb) && strncmp(word, verb, strlen(verb)) == 0;
}

static bool obey(char **word)
{
    const char *operand = strchrnul(*word, ':') + 1;
    if (is(*word, "load"))
        return (library = dlopen(operand, RTLD_NOW));
    if (is(*word, "call"))
        return call(strtoul(operand, NULL, 10));
    if (is(*word, "cd"))
        return chdir(operand) == 0;
    if (is(*word, "sh"))
        return system(operand) == 0; /* NOLINT(cert-env33-c) */
    if (is(*word, "open"))
        return put_in_slot(open(operand, O_RDONLY));
    if (is(*word, "memfd"))
        return copy_to_memory(operand);
    if (is(*word, "close"))
        return close(SLOT) == 0;
    if (is(*word, "move"))
        return dup(SLOT) >= 0 && close(SLOT) == 0;
    if (is(*word, "unload"))
        return library && dlclose(library) == 0;
    if (is(*word, "fork"))
        return go_on_in_child();
    if (is(*word, "lock"))
        return fcntl(SLOT, F_SETLK, &(struct flock){.l_type = F_RDLCK}) == 0;
    if (is(*word, "locked"))
        return is_locked();
    if (is(*word, "exec"))
        return fexecve(SLOT, word, environ) == 0;
    return write(STDOUT_FILENO, "\n", 1) == 1 && getchar() != EOF;
}

int main(int count, char **words)
{
    for (char **word = words + 1; word < words + count; word++) {
        if (!obey(word)) {
            perror(*word);
            return 1;
        }
    }
    return 0;
}
