/* Drops as many of GLib's arrays as its argument says. */
#include "keep.h"

#include <stdlib.h>

/* So that its headers are not needed. */
void *g_array_new(int zero_terminated, int clear, unsigned element_size);
void *g_array_append_vals(void *array, const void *items, unsigned count);

static void *volatile array;

SITE static void drop_array(void)
{
    array = g_array_new(0, 0, sizeof(int));
    array = g_array_append_vals(array, (int[8]){0}, 8);
    array = NULL;
}

int main(int argc, char **argv)
{
    for (long i = strtol(argv[argc - 1], NULL, 10); i > 0; i--)
        drop_array();
    return 0;
}
