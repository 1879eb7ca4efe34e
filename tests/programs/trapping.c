/* Makes the time stamp counter ("counter") or system calls ("dispatch") trap, and works meanwhile.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

enum { USER_DISPATCH = 59, ON = 1 };

static volatile char traps;
void *volatile kept;

int main(int count, char **arguments)
{
    free(kept = malloc(1));
    /* Linux 5.10 refuses the second. */
    int result = strcmp(arguments[count - 1], "counter") == 0
                     ? prctl(PR_SET_TSC, PR_TSC_SIGSEGV)
                     : prctl(USER_DISPATCH, ON, 0, 0, &traps);
    traps = 1;
    for (int i = 0; i < 3000000; i++)
        free(kept = malloc(1));
    traps = 0;
    printf("%d\n", result);
}
