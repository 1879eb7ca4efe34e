/*
 * Usage: forks STACKS CHILDREN exec|idle|busy
 * Allocates at so many stacks, and then forks. With "exec", one child at a time runs true.
 * Otherwise all children stay until standard input ends, and "busy" ones first allocate and free a
 * little, as their parent does between forks. Prints a line once all have started.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DEPTH = 20, BUSY_STACKS = 20 };

static void **blocks;

static void right(unsigned path, int depth);

__attribute__((noinline)) static void leaf(void)
{
    void **block = malloc(16);
    *block = blocks;
    blocks = block;
}

__attribute__((noinline)) static void left(unsigned path, int depth)
{
    depth ? (path & 1 ? left : right)(path >> 1, depth - 1) : leaf();
    __asm__ volatile("nop");
}

__attribute__((noinline)) static void right(unsigned path, int depth)
{
    depth ? (path & 1 ? left : right)(path >> 1, depth - 1) : leaf();
    __asm__ volatile("nop; nop");
}

static void work_a_little(unsigned first_path)
{
    for (int i = 0; blocks && i < BUSY_STACKS; i++) {
        void **block = blocks;
        blocks = *block;
        free(block);
    }
    for (unsigned i = 0; i < BUSY_STACKS; i++)
        left(first_path + i, DEPTH);
}

int main(int count, char **arguments)
{
    int started[2];
    if (count != 4 || pipe(started) < 0)
        return 2;
    int execs = strcmp(arguments[3], "exec") == 0;
    int is_busy = strcmp(arguments[3], "busy") == 0;
    for (int i = atoi(arguments[1]); i--;)
        left((unsigned)i, DEPTH);
    char byte = 0;
    for (int i = atoi(arguments[2]); i--;) {
        pid_t child = fork();
        if (child == 0 && execs)
            _exit(execl("/bin/true", "true", NULL));
        if (is_busy)
            work_a_little((unsigned)i * BUSY_STACKS);
        if (child == 0)
            _exit(write(started[1], &byte, 1) != 1 || read(STDIN_FILENO, &byte, 1) < 0);
        if (child < 0 || (execs ? wait(NULL) : read(started[0], &byte, 1)) <= 0)
            return 1;
    }
    puts("started");
    fflush(stdout);
    while (wait(NULL) > 0)
        continue;
    return execs ? 0 : read(STDIN_FILENO, &byte, 1) < 0;
}
