/*
 * Calls the functions of the library that it is given, one for each line "NAME ARGUMENT...". An
 * argument is a number, `p` for the last block, `&p`, `heap`, or else a string. `has NAME` says
 * whether the name is defined. With DIRECT, `direct` calls jemalloc as the linker has bound it.
 */
#include "keep.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uintptr_t any_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

static uintptr_t block, heap;

static uintptr_t parse(const char *word)
{
    return isdigit(*word)          ? strtoull(word, NULL, 0)
           : !strcmp(word, "p")    ? block
           : !strcmp(word, "&p")   ? (uintptr_t)&block
           : !strcmp(word, "heap") ? heap
                                   : (uintptr_t)word;
}

SITE static uintptr_t call(any_function *function, const uintptr_t *all)
{
    return function(all[0], all[1], all[2], all[3], all[4], all[5]);
}

#ifdef DIRECT
void *mallocx(size_t size, int flags);
void sdallocx(void *block, size_t size, int flags);

SITE static void direct(void)
{
    for (int i = 0; i < 20000; i++) {
        sdallocx(keep(malloc(100)), 100, 0);
        free(keep(mallocx(200, 0)));
    }
    keep(mallocx(300, 0));
}
#else
static void direct(void)
{
}
#endif

static void obey(void *library, char *line)
{
    const char *name = strtok(line, " \n");
    uintptr_t arguments[6] = {0};
    size_t count = 0;
    int is_indirect = 0;
    for (const char *word; (word = strtok(NULL, " \n")); is_indirect |= *word == '&')
        arguments[count++] = parse(word);
    uintptr_t result = call((any_function *)dlsym(library, name), arguments);
    if (!strcmp(name, "mi_heap_new"))
        heap = result;
    else if (!is_indirect && result > 1 << 20)
        block = result;
}

int main(int argc, char **argv)
{
    char line[256];
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    while (argc > 1 && fgets(line, sizeof line, stdin)) {
        if (!strcmp(line, "direct\n"))
            direct();
        else if (!strncmp(line, "has ", 4))
            printf("%d ", !!dlsym(RTLD_DEFAULT, strtok(line + 4, "\n")));
        else
            obey(dlopen(argv[1], RTLD_LAZY), line);
        puts("done");
    }
}
