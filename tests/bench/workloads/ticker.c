/* Allocates and reads the clock without pause. For each line of input, prints its longest gap. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

int main(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
    double longest = 0;
    for (double last = now();;) {
        void *volatile block = malloc(100);
        free(block);
        char line[16];
        ssize_t size = read(STDIN_FILENO, line, sizeof line);
        if (size == 0)
            return 0;
        double time = now();
        longest = time - last > longest ? time - last : longest;
        last = time;
        if (size > 0) {
            printf("%f\n", longest);
            fflush(stdout);
            longest = 0;
        }
    }
}
