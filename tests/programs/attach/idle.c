/* Waits for its input to end. Any C library can build it. */
#include <unistd.h>

int main(void)
{
    char byte;
    return write(STDOUT_FILENO, "0\n", 2) < 0 || read(STDIN_FILENO, &byte, 1) < 0;
}
