/* Preloaded, it makes a tenth of a second pass at each look at the clock. */
#include <time.h>

int clock_gettime(clockid_t clock, struct timespec *now)
{
    (void)clock;
    static long tenths;
    tenths++;
    *now = (struct timespec){tenths / 10, tenths % 10 * 100000000};
    return 0;
}
