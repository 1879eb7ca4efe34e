/* Each function keeps what GLib has allocated for it. */
#include <glib.h>

static void *volatile kept[3];

static __attribute__((noinline)) void keep_array(void)
{
    GPtrArray *array = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(array, NULL);
    kept[0] = array;
}

static __attribute__((noinline)) void keep_table(void)
{
    kept[1] = g_hash_table_new(NULL, NULL);
}

static __attribute__((noinline)) void keep_words(void)
{
    kept[2] = g_strsplit("a b", " ", 0);
}

int main(void)
{
    keep_array();
    keep_table();
    keep_words();
    return 0;
}
