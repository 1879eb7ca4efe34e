/* The native program of the files in this folder. The argument chooses what it does. */
#include "../../programs/keep.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static void *volatile held[20];

SITE static void churn(void)
{
    for (int i = 0; i < 1000; i++)
        free(keep(malloc(48)));
}

SITE static void hold(void)
{
    for (int i = 0; i < 20; i++)
        held[i] = malloc(1000);
}

SITE static void leak(void)
{
    for (int i = 0; i < 7; i++)
        keep(calloc(1, 300));
}

SITE static void in_child(void)
{
    for (int i = 0; i < 30; i++)
        free(keep(malloc(64)));
}

SITE static void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        free(keep(malloc(4096)));
}

SITE static void *wait_for_ledger(void *unused)
{
    pthread_mutex_lock(&ledger_lock);
    pthread_mutex_unlock(&ledger_lock);
    return unused;
}

SITE static void hold_ledger(void)
{
    pthread_t waiter;
    pthread_mutex_lock(&ledger_lock);
    pthread_create(&waiter, NULL, wait_for_ledger, NULL);
    usleep(300000);
    pthread_mutex_unlock(&ledger_lock);
    pthread_join(waiter, NULL);
}

SITE static void burn(void)
{
    while (clock() < CLOCKS_PER_SEC / 2) {
        for (int i = 0; i < 1000000; i++)
            keep(NULL);
    }
}

int main(int argc, char **argv)
{
    const char *what = argc > 1 ? argv[1] : "";
    if (strcmp(what, "fork") == 0) {
        churn();
        hold();
        if (fork() == 0)
            in_child();
        else
            wait(NULL);
    } else if (strcmp(what, "leaks") == 0) {
        leak();
        hold();
        descend(200);
    } else {
        hold_ledger();
        burn();
    }
    return 0;
}
