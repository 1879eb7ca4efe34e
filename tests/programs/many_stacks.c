/*
 * Allocates once from each of argv[1] different stacks, about 25 frames deep, and keeps half.
 * With a second argument, it then prints a line and stays until its input ends.
 */
#include "keep.h"

#include <stdlib.h>
#include <unistd.h>

enum { DIGITS = 5, OUTER_FRAMES = 10 };

typedef void step(unsigned number, unsigned rest, int digits);
static step *const steps[10];

SITE static void allocate(unsigned number)
{
    void *block = keep(malloc(16 + number * 2654435761U % 4000));
    if (number % 2)
        free(block);
}

static inline __attribute__((always_inline)) void go_on(unsigned number, unsigned rest, int digits)
{
    if (digits || rest)
        steps[rest % 10](number, rest / 10, digits - (digits > 0));
    else
        allocate(number);
    keep(NULL);
}

#define STEP(digit)                                                                                \
    SITE static void handle_a_request_of_kind_##digit(unsigned number, unsigned rest, int digits)  \
    {                                                                                              \
        go_on(number, rest, digits);                                                               \
    }
#define NAME(digit) handle_a_request_of_kind_##digit,
#define EACH_DIGIT(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9)

EACH_DIGIT(STEP)
static step *const steps[10] = {EACH_DIGIT(NAME)};

SITE static void descend(int depth, unsigned count)
{
    if (depth)
        descend(depth - 1, count);
    for (unsigned number = 0; !depth && number < count; number++)
        go_on(number, number, DIGITS);
}

int main(int argc, char **argv)
{
    descend(OUTER_FRAMES, argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 0);
    return argc > 2 && (write(STDOUT_FILENO, "\n", 1) < 0 || read(STDIN_FILENO, argv[2], 1) < 0);
}
