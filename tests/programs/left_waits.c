/* A wait that never returns to its caller. */
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static sem_t semaphore;
static sigjmp_buf out;
static const char *wait_in, *leave_by;

static void jump(int number)
{
    sigjmp_buf inside;
    if (strcmp(leave_by, "jump") == 0)
        siglongjmp(out, number);
    if (!sigsetjmp(inside, 1))
        siglongjmp(inside, number);
    (void)!write(STDOUT_FILENO, "stayed\n", 7);
}

static void *await(void *unused)
{
    if (sigsetjmp(out, 1))
        return unused;
    pthread_mutex_lock(&mutex);
    if (strcmp(wait_in, "condition") == 0)
        pthread_cond_wait(&condition, &mutex);
    else if (strcmp(wait_in, "mutex") == 0)
        pthread_mutex_lock(&mutex);
    else
        sem_wait(&semaphore);
    return unused;
}

/* Takes what to wait in, and how to leave that once a line has come. */
int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    wait_in = arguments[1];
    leave_by = arguments[2];
    sem_init(&semaphore, 0, 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = jump}, NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, await, NULL);
    printf("%d\n", getpid());
    fflush(stdout);
    getchar();
    if (strcmp(leave_by, "cancel") == 0)
        pthread_cancel(thread);
    else
        pthread_kill(thread, SIGUSR1);
    if (strcmp(leave_by, "stay") != 0) {
        pthread_join(thread, NULL);
        puts("left");
        fflush(stdout);
    }
    while (getchar() != EOF)
        continue;
    return 0;
}
