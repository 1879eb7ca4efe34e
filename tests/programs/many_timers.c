/* Starts 600 idle threads, and prints how many timers it can then make. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static sem_t started;

static void *idle(void *unused)
{
    sem_post(&started);
    for (;;)
        pause();
    return unused;
}

static int timers_in_use(void)
{
    int count = 0;
    char line[256];
    for (FILE *list = fopen("/proc/self/timers", "r"); fgets(line, sizeof line, list);)
        count += line[0] == 'I';
    return count;
}

int main(void)
{
    sem_init(&started, 0, 0);
    for (int i = 0; i < 600; i++) {
        pthread_create(&(pthread_t){0}, NULL, idle, NULL);
        sem_wait(&started);
    }
    int before = timers_in_use(), made = 0;
    while (timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_NONE},
                        &(timer_t){0}) == 0)
        made++;
    printf("%d %d\n", before, timers_in_use() - made);
}
