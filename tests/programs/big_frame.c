/* Blocks in a function with an array of SIZE bytes, which need not be a constant. */
#include <unistd.h>

#ifndef SIZE
#define SIZE count
#endif

static __attribute__((noinline)) int wait_with_buffer(int count)
{
    char buffer[SIZE];
    return read(STDIN_FILENO, buffer, sizeof buffer) < count;
}

int main(int count, char **arguments)
{
    (void)arguments;
    return !wait_with_buffer(count);
}
