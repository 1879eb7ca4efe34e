/*
 * Each thread repeats a long system call that never waits, and that only a signal cuts short. At
 * the end of its input, the program names those that moved too little or the wrong bytes.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <unistd.h>

enum { SIZE = 8 << 20, HALF = SIZE / 2, STEP = 4096 };
enum call { ZERO, PREAD, READV, URANDOM, GETRANDOM, SENDFILE, COPY, CALLS };

static const char *const names[] = {"zero",      "pread",    "readv",          "urandom",
                                    "getrandom", "sendfile", "copy_file_range"};
static atomic_bool is_over;
static uint64_t *pattern;
static int source;

static uint64_t *map_file(int *fd)
{
    *fd = memfd_create("data", 0);
    return ftruncate(*fd, SIZE) ? NULL
                                : mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
}

static ssize_t make(enum call call, int device, int copy, char *bytes)
{
    off_t from = 0;
    lseek(copy, 0, SEEK_SET);
    switch (call) {
    case PREAD:
        return pread(device, bytes, SIZE, 0);
    case READV:
        return readv(device, (struct iovec[]){{bytes, HALF}, {bytes + HALF, HALF}}, 2);
    case GETRANDOM:
        return getrandom(bytes, SIZE, 0);
    case SENDFILE:
        return sendfile(copy, source, &from, SIZE + STEP);
    case COPY:
        return copy_file_range(source, &from, copy, NULL, SIZE, 0);
    default:
        return read(device, bytes, SIZE);
    }
}

static void *work(void *argument)
{
    enum call call = (enum call)(uintptr_t)argument;
    int device = open(call == URANDOM ? "/dev/urandom" : "/dev/zero", O_RDONLY);
    int copy;
    uint64_t *words = map_file(&copy);
    while (!is_over) {
        for (size_t i = 0; i < SIZE / sizeof *words; i += STEP)
            words[i] = 1;
        bool is_right = make(call, device, copy, (char *)words) == SIZE;
        for (size_t i = 0; i < SIZE / sizeof *words; i += STEP)
            is_right &= call >= SENDFILE  ? words[i] == pattern[i]
                        : call >= URANDOM ? words[i] > 1
                                          : !words[i];
        if (!is_right)
            return (void *)names[call];
    }
    return NULL;
}

int main(void)
{
    pattern = map_file(&source);
    for (size_t i = 0; i < SIZE / sizeof *pattern; i++)
        pattern[i] = i + 2;
    pthread_t threads[CALLS];
    for (uintptr_t call = 0; call < CALLS; call++)
        pthread_create(&threads[call], NULL, work, (void *)call);
    printf("%d\n", getpid());
    fflush(stdout);
    getchar();
    is_over = true;
    for (size_t i = 0; i < CALLS; i++) {
        void *failed;
        pthread_join(threads[i], &failed);
        if (failed)
            puts(failed);
    }
}
