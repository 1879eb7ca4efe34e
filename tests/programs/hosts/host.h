/*
 * Programs of the kinds that break profilers. Each scenario calls `marked` a known number of
 * times and prints what it observed, which must be the same with and without the agent.
 */
#ifndef TESTS_HOST_H
#define TESTS_HOST_H

#include "../keep.h"
#include "common/registry.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct scenario {
    const char *name;
    void (*run)(char **arguments);
};

REGISTRY_DECLARE(scenarios, struct scenario);

#define SCENARIO(name)                                                                             \
    static void name(char **arguments);                                                            \
    static const struct scenario name##_row = {#name, name};                                       \
    REGISTER(scenarios, name##_row);                                                               \
    static void name(char **arguments __attribute__((unused)))

#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), _exit(99)))

/* Allocates and frees. */
void marked(size_t count);
pthread_t start_thread(void *(*run)(void *), void *argument);
/* A thread that allocates, unmarked, until stop_busy_threads. */
void start_busy_threads(size_t count);
void stop_busy_threads(void);
/* Returns its wait status. */
int wait_for_child(pid_t child);

#endif
