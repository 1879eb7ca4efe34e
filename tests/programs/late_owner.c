/* Allocates a block, waits for a line, and then keeps a second block in the first. */
#include "keep.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void **owner;

int main(void)
{
    owner = keep(malloc(64));
    printf("%d\n", getpid());
    fflush(stdout);
    getchar();
    owner[3] = keep(malloc(1234));
    puts("done");
    fflush(stdout);
    return getchar() != EOF;
}
