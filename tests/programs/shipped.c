/* A program to strip. With an argument, it waits for a line before it allocates, and after. */
#include "keep.h"

#include <stdlib.h>
#include <unistd.h>

#ifndef CACHED
#define CACHED 3
#endif

struct page {
    struct page *next;
    char text[992];
};

static struct page *volatile cache;

static inline __attribute__((always_inline)) struct page *new_page(struct page *next)
{
    struct page *page = calloc(1, sizeof *page); /* the line of new_page */
    if (page)
        page->next = next;
    return page;
}

/* Two places with one line: a site that has names retains its blocks once, and two would not. */
SITE static void fill_cache(void)
{
    for (int i = 0; i < CACHED; i++)
        cache = new_page(new_page(cache)); /* the line of fill_cache */
}

SITE static void lose(void)
{
    for (int i = 0; i < 20; i++)
        keep(malloc(10));
}

static void pause_for_line(void)
{
    char byte;
    (void)!write(STDOUT_FILENO, "\n", 1);
    (void)!read(STDIN_FILENO, &byte, 1);
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        pause_for_line();
    fill_cache();
    lose();
    if (argc > 1)
        pause_for_line();
    return 0;
}
