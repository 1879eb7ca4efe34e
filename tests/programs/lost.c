/*
 * Loses and keeps blocks in every way that a leak checker must tell apart. Its arguments are steps:
 * "wait" prints the address of a kept block and reads a line, "threads" starts some that keep
 * blocks, "busy" some that move blocks about, and "large" makes it worth an image.
 */
#include "agent/api/tapline.h"
#include "keep.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

struct node {
    struct node *next;
    void *data;
    char padding[32];
};

struct node *kept_list;
void *kept_table[4];
char *kept_inside;
void *kept_large;
__thread void *kept_in_thread;

static sem_t started;

#define ALLOCATOR(name)                                                                            \
    SITE static void *name(size_t size)                                                            \
    {                                                                                              \
        return keep(calloc(1, size));                                                              \
    }

ALLOCATOR(keep_node)
ALLOCATOR(keep_payload)
ALLOCATOR(keep_inside)
ALLOCATOR(keep_empty) /* NOLINT(clang-analyzer-optin.portability.UnixAPI): on purpose */
ALLOCATOR(keep_in_tls)
ALLOCATOR(keep_on_stack)
ALLOCATOR(keep_in_mapping)
ALLOCATOR(keep_unforked)
ALLOCATOR(keep_large)
ALLOCATOR(keep_moving)
ALLOCATOR(lose_node)
ALLOCATOR(lose_payload)
ALLOCATOR(lose_cycle)
ALLOCATOR(lose_behind_freed)
ALLOCATOR(lose_past_end)
ALLOCATOR(lose_in_thread)
ALLOCATOR(lose_large)
ALLOCATOR(lose_before_top)

SITE static struct node *make_list(void *(*make_node)(size_t), void *(*make_data)(size_t),
                                   int count)
{
    struct node *list = NULL;
    while (count--) {
        struct node *node = make_node(sizeof *node);
        *node = (struct node){.next = list, .data = make_data(100)};
        list = node;
    }
    return list;
}

SITE static void **map_page(int advice)
{
    void **page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)page, 4096, advice);
    return page;
}

SITE static void keep_some(void)
{
    kept_list = make_list(keep_node, keep_payload, 10);
    kept_table[2] = kept_list->next->data;
    kept_inside = (char *)keep_inside(200) + 77;
    kept_table[0] = keep_empty(0);
    kept_in_thread = keep_in_tls(300);
    *map_page(MADV_NORMAL) = keep_in_mapping(400);
    *map_page(MADV_DONTFORK) = keep_unforked(500);
}

SITE static void lose_some(void)
{
    struct node *list = make_list(lose_node, lose_payload, 5);
    list->next->data = keep(list->next->data);
    *(void **)list->data = kept_list;

    struct node *ring[3];
    for (int i = 0; i < 3; i++)
        ring[i] = lose_cycle(sizeof *ring[i]);
    for (int i = 0; i < 3; i++)
        ring[i]->next = ring[(i + 1) % 3];

    void **owner = keep(malloc(3000));
    owner[100] = lose_behind_freed(64);
    /* No allocator has blocks of this size, so no other block starts there. */
    kept_table[3] = (char *)lose_past_end(88) + 88;
    lose_large(1 << 20);
    lose_before_top(24);
    free(keep((void *)owner));
}

/* So that no dead frame or register still has a lost block's address. */
SITE static void forget(void)
{
    char rubbish[8192];
    memset(keep(rubbish), 0, sizeof rubbish);
    keep(rubbish);
    __asm__ volatile("xor %%ecx, %%ecx; xor %%edx, %%edx; xor %%r8d, %%r8d; xor %%r9d, %%r9d;"
                     "xor %%r10d, %%r10d; xor %%r11d, %%r11d" ::
                         : "rcx", "rdx", "r8", "r9", "r10", "r11");
}

static void *stay(void *unused)
{
    void *volatile on_stack = keep_on_stack(600);
    kept_in_thread = keep_in_tls(300);
    sem_post(&started);
    while (on_stack)
        pause();
    return unused;
}

static void *leave(void *unused)
{
    void *volatile on_stack = lose_in_thread(700);
    return on_stack ? unused : NULL;
}

/* The blocks are always reachable, but only ever by way of a table that is being moved. */
static void *move_about(void *unused)
{
    void **table = keep(malloc(8 * sizeof *table));
    for (int i = 0; i < 8; i++)
        table[i] = keep_moving(50);
    sem_post(&started);
    for (size_t turn = 0; table; turn++) {
        void *wall = keep(malloc(turn % 3000));
        table = keep(realloc((void *)table, 64 + turn * 997 % 5000));
        free(table[turn % 8]);
        table[turn % 8] = keep_moving(50);
        free(wall);
        /* So that the daemon keeps up. */
        if (turn % 1024 == 0)
            usleep(500);
    }
    return unused;
}

static pthread_t start(void *(*run)(void *))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, NULL) != 0)
        abort();
    if (run != leave)
        sem_wait(&started);
    return thread;
}

/* Each thread starts the next, and soon ends. */
static void *relay(void *unused)
{
    pthread_t next;
    pthread_detach(pthread_self());
    usleep(2000);
    while (pthread_create(&next, NULL, relay, NULL) != 0)
        usleep(1000);
    return unused;
}

static void take_step(const char *step)
{
    char line[64];
    if (!strcmp(step, "keep")) {
        keep_some();
    } else if (!strcmp(step, "lose")) {
        lose_some();
    } else if (!strcmp(step, "large")) {
        kept_large = memset(keep_large(32 << 20), 1, 32 << 20);
    } else if (!strcmp(step, "threads")) {
        start(stay);
        pthread_join(start(leave), NULL);
    } else if (!strcmp(step, "busy")) {
        start(move_about);
        start(move_about);
    } else if (!strcmp(step, "heapshot")) {
        tapline_heapshot("own");
    } else if (!strcmp(step, "fork") && fork()) {
        wait(NULL);
        exit(0);
    } else if (!strcmp(step, "wait")) {
        int size = snprintf(line, sizeof line, "%d %p\n", getpid(), kept_table[2]);
        forget();
        if (write(STDOUT_FILENO, line, (size_t)size) < 0 || read(STDIN_FILENO, line, 64) < 0)
            abort();
    } else if (!strcmp(step, "relay")) {
        dprintf(STDOUT_FILENO, "%d\n", getpid());
        relay(NULL);
        pthread_exit(NULL);
    } else if (!strcmp(step, "fail")) {
        exit(7);
    } else if (!strcmp(step, "abort")) {
        abort();
    }
}

int main(int argc, char **argv)
{
    sem_init(&started, 0, 0);
    for (int i = 1; i < argc; i++) {
        take_step(argv[i]);
        forget();
    }
    return 0;
}
