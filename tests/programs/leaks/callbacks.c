/* What a program may define for LeakSanitizer to call. */
#include <stdlib.h>

const char *__lsan_default_suppressions(void)
{
    return "# known\nleak:vendor::setup\n";
}

#ifdef COMPUTED
const char *__lsan_default_options(void)
{
    return getenv("OWN_OPTIONS") ? getenv("OWN_OPTIONS") : "";
}

int __lsan_is_turned_off(void)
{
    return getenv("TURNED_OFF") != NULL;
}
#endif
