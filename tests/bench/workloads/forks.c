/*
 * Usage: forks STACKS CHILDREN MODE
 * Allocates at so many stacks, and then forks. Prints a line once all children have started.
 *   exec   One child at a time runs true.
 *   brief  One child at a time allocates a little and ends. The parent stays until its input ends.
 *   idle   All children stay until standard input ends.
 *   busy   They also allocate and free a little first, as their parent does between forks.
 *   own    They allocate at as many stacks as their parent instead.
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

static void allocate_at(int stacks)
{
    while (stacks--)
        left((unsigned)stacks, DEPTH);
}

int main(int count, char **arguments)
{
    int started[2];
    if (count != 4 || pipe(started) < 0)
        return 2;
    const char *mode = arguments[3];
    int execs = strcmp(mode, "exec") == 0;
    int is_brief = strcmp(mode, "brief") == 0;
    allocate_at(atoi(arguments[1]));
    char byte = 0;
    for (int i = atoi(arguments[2]); i--;) {
        pid_t child = fork();
        if (child == 0 && execs)
            _exit(execl("/bin/true", "true", NULL));
        if (strcmp(mode, "busy") == 0 || (child == 0 && is_brief))
            work_a_little((unsigned)i % 1000 * BUSY_STACKS);
        if (child == 0 && strcmp(mode, "own") == 0)
            allocate_at(atoi(arguments[1]));
        if (child == 0)
            _exit(!is_brief &&
                  (write(started[1], &byte, 1) != 1 || read(STDIN_FILENO, &byte, 1) < 0));
        if (child < 0 || (execs || is_brief ? wait(NULL) : read(started[0], &byte, 1)) <= 0)
            return 1;
    }
    puts("started");
    fflush(stdout);
    while (wait(NULL) > 0)
        continue;
    return execs ? 0 : read(STDIN_FILENO, &byte, 1) < 0;
}
