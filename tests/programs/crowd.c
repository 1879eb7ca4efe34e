/*
 * crowd STACKS BLOCKS: holds so many blocks, from so many different stacks. It then prints its pid
 * and allocates from all of them in turn, 100,000 times a second; each line of input leaks 111 MiB.
 */
#include "keep.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { DIGITS = 5, BURST = 1000, REST_MS = 10 };

typedef void *step(unsigned path, int digits, size_t size);
static step *const steps[10];

#define STEP(digit)                                                                                \
    SITE static void *handle_##digit(unsigned path, int digits, size_t size)                       \
    {                                                                                              \
        return keep(digits ? steps[path % 10](path / 10, digits - 1, size) : malloc(size));        \
    }
#define NAME(digit) handle_##digit,
#define EACH_DIGIT(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9)

EACH_DIGIT(STEP)
static step *const steps[10] = {EACH_DIGIT(NAME)};

SITE static void leak(void)
{
    keep(malloc(111 << 20));
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    unsigned long stacks = strtoul(argv[1], NULL, 10);
    unsigned long blocks = strtoul(argv[2], NULL, 10);
    for (unsigned long count = 0;; count++) {
        unsigned path = (unsigned)(count % stacks);
        void *block = handle_0(path, DIGITS, 8 + path * 2654435761U % 17);
        if (count < blocks)
            continue;
        free(block);
        if (count == blocks)
            dprintf(STDOUT_FILENO, "%d\n", getpid());
        if (count % BURST || poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, REST_MS) <= 0)
            continue;
        char byte;
        if (read(STDIN_FILENO, &byte, 1) != 1)
            return 0;
        if (byte == '\n')
            leak();
    }
}
