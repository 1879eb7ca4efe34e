/* A small server that forgets to free one thing. `make demo` profiles it. */
#include "keep.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { REQUESTS = 200000, CACHED_PAGES = 512 };

SITE static char *render_page(int number)
{
    char *page = malloc(8192);
    if (page)
        snprintf(page, 8192, "page %d", number);
    return page;
}

SITE static void log_error(int number)
{
    char line[256];
    snprintf(line, sizeof line, "request %d failed: %200s", number, "no such page");
    keep(strdup(line));
}

SITE static void parse_request(int number)
{
    free(keep(malloc(64 + (size_t)number % 512)));
}

int main(void)
{
    static char *cache[CACHED_PAGES];
    for (int number = 0; number < REQUESTS; number++) {
        parse_request(number);
        if (number % 20 == 0)
            log_error(number);
        if (!cache[number % CACHED_PAGES])
            cache[number % CACHED_PAGES] = render_page(number);
    }
    for (int i = 0; i < CACHED_PAGES; i++)
        free(cache[i]);
    return 0;
}
