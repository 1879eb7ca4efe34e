/* Linked into a program, this gives it a copy relocation for the loader's list of modules. */
#include <link.h>

const struct link_map *first_module(void);

const struct link_map *first_module(void)
{
    return _r_debug.r_map;
}
