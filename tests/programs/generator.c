/*
 * A JIT compiler in small. Its code is at 0x7e0000000000. It prints its pid, and then obeys lines
 * of input, each of which it answers with its pid:
 *
 *   code N      writes version N of the code, which calls a function
 *   line TEXT   adds a line for the code to its perf map
 *   alloc SIZE  runs the code, and allocates 1,000 blocks under it
 *   race N      N times: adds the line "fI" and at once allocates blocks of I + 1 bytes
 *   time N      allocates and frees N blocks under the code; "plain N" does so without it
 *   direct      has the code itself call strdup, whose argument is then its own address
 *   close       closes all descriptors but the first three
 *   burn, wait  use the processor, or wait for a line, under the code
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noclone))

enum { CODE_BYTES = 128, PADDING = 16 };

static unsigned char *code;
static void *volatile kept;
static long number;

/* Versions differ in the harmless instructions on both sides of the call. */
static void generate(int version)
{
    static const unsigned char fillers[] = {0x90, 0xf8, 0xf9};
    unsigned char *at = mempcpy(code, "\x55\x48\x89\xe5", 4); /* push %rbp; mov %rsp, %rbp */
    at = (unsigned char *)memset(at, fillers[version], PADDING) + PADDING;
    at = mempcpy(at, "\xff\xd7", 2); /* call *%rdi */
    at = (unsigned char *)memset(at, fillers[version], PADDING) + PADDING;
    memcpy(at, "\xc9\xc3", 2); /* leave; ret */
}

static void add_line(const char *name)
{
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0644);
    dprintf(fd, "%lx %x %s\n", (unsigned long)code, CODE_BYTES, name);
    close(fd);
}

static KEPT void allocate(void)
{
    for (int i = 0; i < 1000; i++)
        kept = malloc((size_t)number);
}

static KEPT void churn(void)
{
    for (long i = 0; i < number; i++)
        free(kept = malloc(32));
}

static KEPT void burn(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
        continue;
}

static KEPT void await_line(void)
{
    for (char byte = 0; byte != '\n' && read(STDIN_FILENO, &byte, 1) == 1;)
        continue;
}

static KEPT void run(void (*function)(void))
{
    ((void (*)(void (*)(void)))code)(function);
    __asm__ volatile("");
}

static void race(long count)
{
    for (long i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "f%ld", i);
        add_line(name);
        number = 1 + i;
        run(allocate);
    }
}

int main(void)
{
    code = mmap((void *)0x7e0000000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    generate(0);
    setvbuf(stdin, NULL, _IONBF, 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("%d\n", getpid());
    for (char line[256]; fgets(line, sizeof line, stdin); printf("%d\n", getpid())) {
        char *argument = line + strcspn(line, " \n");
        *argument++ = '\0';
        argument[strcspn(argument, "\n")] = '\0';
        number = atol(argument);
        if (strcmp(line, "code") == 0)
            generate((int)number);
        else if (strcmp(line, "line") == 0)
            add_line(argument);
        else if (strcmp(line, "race") == 0)
            race(number);
        else if (strcmp(line, "direct") == 0)
            run((void (*)(void))strdup);
        else if (strcmp(line, "close") == 0)
            syscall(SYS_close_range, 3, ~0U, 0);
        else if (strcmp(line, "plain") == 0)
            churn();
        else
            run(strcmp(line, "alloc") == 0  ? allocate
                : strcmp(line, "time") == 0 ? churn
                : strcmp(line, "burn") == 0 ? burn
                                            : await_line);
    }
    return 0;
}
