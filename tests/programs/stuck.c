/*
 * A thread waits in vfork, where no stop reaches it, until the first thread lets the child go. That
 * one does so once the other is traced, and it has itself been stopped and has run again.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int begun[2], leave[2];
static pid_t stuck;

static void *start_child(void *unused)
{
    stuck = gettid();
    if (vfork() == 0)
        _exit(write(begun[1], "", 1) < 0 || read(leave[0], &(char){0}, 1) < 0);
    pause();
    return unused;
}

static int is_traced(pid_t tid)
{
    char text[4096] = "";
    snprintf(text, sizeof text, "/proc/self/task/%d/status", tid);
    FILE *status = fopen(text, "r");
    text[fread(text, 1, sizeof text - 1, status)] = '\0';
    fclose(status);
    return atoi(strstr(text, "TracerPid:") + strlen("TracerPid:"));
}

int main(void)
{
    if (pipe(begun) || pipe(leave) || pthread_create(&(pthread_t){0}, NULL, start_child, NULL) ||
        read(begun[0], &(char){0}, 1) < 0)
        return 1;
    printf("%d\n", getpid());
    fflush(stdout);
    while (!is_traced(stuck) || is_traced(getpid()))
        usleep(1000);
    return write(leave[1], "", 1) < 0 || getchar() != EOF;
}
