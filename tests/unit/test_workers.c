#include "common/clock.h"
#include "common/macros.h"
#include "common/workers.h"
#include "unit.h"

#include <semaphore.h>
#include <stdatomic.h>

enum { COUNT = 200, FEWEST_THREADS = WORKERS_MAX_RANK + 1 };

struct task {
    struct work work;
    struct workers *workers;
    sem_t done;
    _Atomic unsigned *runs;
};

static struct workers *open_pool(unsigned size, unsigned max_threads)
{
    struct workers *workers = workers_create(size, max_threads);
    assert_non_null(workers);
    assert_int_equal(workers_open(workers), 0);
    return workers;
}

static void await(sem_t *semaphore)
{
    workers_begin_wait();
    sem_wait(semaphore);
    workers_end_wait();
}

/* Waits for a task of the next lower rank, which does the same. */
static void descend(struct work *work)
{
    struct task *task = CONTAINER_OF(work, struct task, work);
    if (work->rank) {
        struct task lower = {{descend, .rank = work->rank - 1}, task->workers, .runs = task->runs};
        sem_init(&lower.done, false, 0);
        workers_submit(task->workers, &lower.work);
        await(&lower.done);
    }
    ++*task->runs;
    sem_post(&task->done);
}

TEST(tasks_that_wait_for_lower_ranks_end_with_the_fewest_threads)
{
    static struct task tasks[COUNT];
    for (unsigned size = 1; size <= 4; size++) {
        struct workers *workers = open_pool(size, FEWEST_THREADS);
        _Atomic unsigned runs = 0;
        unsigned expected = 0;
        for (unsigned i = 0; i < COUNT; i++) {
            unsigned rank = i % (WORKERS_MAX_RANK + 1);
            tasks[i] = (struct task){{descend, .rank = rank}, workers, .runs = &runs};
            sem_init(&tasks[i].done, false, 0);
            workers_submit(workers, &tasks[i].work);
            expected += rank + 1;
        }
        workers_destroy(workers);
        assert_int_equal(runs, expected);
    }
}

TEST(a_pool_without_enough_threads_does_not_open)
{
    struct workers *workers = workers_create(1, FEWEST_THREADS - 1);
    assert_true(workers_open(workers) < 0);
    workers_destroy(workers);
}

/* Does not say that it waits, so the pool takes it for one that computes. */
static void hog(struct work *work)
{
    sem_wait(&CONTAINER_OF(work, struct task, work)->done);
}

TEST(a_long_task_keeps_its_place_for_one_slice_only)
{
    struct workers *workers = open_pool(1, 8);
    _Atomic unsigned runs = 0;
    struct task slow = {.work.run = hog};
    struct task quick = {.work.run = descend, .runs = &runs};
    sem_init(&slow.done, false, 0);
    sem_init(&quick.done, false, 0);
    uint64_t start_ns = clock_now_ns();
    workers_submit(workers, &slow.work);
    workers_submit(workers, &quick.work);
    sem_wait(&quick.done);
    assert_true(clock_now_ns() - start_ns >= 10 * NS_PER_MS);
    assert_false(workers_drain(workers, clock_now_ns()));
    sem_post(&slow.done);
    workers_destroy(workers);
}

TEST(a_task_starts_at_once_only_if_it_leaves_threads_for_lower_ranks)
{
    struct workers *workers = open_pool(1, FEWEST_THREADS);
    struct task tasks[FEWEST_THREADS];
    for (size_t i = 0; i < FEWEST_THREADS; i++) {
        tasks[i] = (struct task){.work = {hog, .rank = 1}};
        sem_init(&tasks[i].done, false, 0);
        assert_int_equal(workers_start(workers, &tasks[i].work), i < FEWEST_THREADS - 1);
    }
    for (size_t i = 0; i < FEWEST_THREADS; i++)
        sem_post(&tasks[i].done);
    workers_destroy(workers);
}

static void count_index(void *counts, size_t index)
{
    ((unsigned *)counts)[index]++;
}

TEST(a_loop_runs_each_index_once_however_many_threads_there_are)
{
    for (unsigned threads = 0; threads <= 4; threads++) {
        struct workers *workers = workers_create(4, threads);
        unsigned counts[COUNT] = {0};
        for (size_t count = 0; count <= COUNT; count++)
            workers_each(workers, count, count_index, counts);
        workers_destroy(workers);
        for (size_t i = 0; i < COUNT; i++)
            assert_int_equal(counts[i], COUNT - i);
    }
}

static void meet(void *barrier, size_t index)
{
    (void)index;
    pthread_barrier_wait(barrier);
}

TEST(a_loop_gets_every_free_worker)
{
    struct workers *workers = workers_create(4, 4);
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 4);
    workers_each(workers, 4, meet, &barrier);
    workers_destroy(workers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tasks_that_wait_for_lower_ranks_end_with_the_fewest_threads),
        cmocka_unit_test(a_pool_without_enough_threads_does_not_open),
        cmocka_unit_test(a_long_task_keeps_its_place_for_one_slice_only),
        cmocka_unit_test(a_task_starts_at_once_only_if_it_leaves_threads_for_lower_ranks),
        cmocka_unit_test(a_loop_runs_each_index_once_however_many_threads_there_are),
        cmocka_unit_test(a_loop_gets_every_free_worker),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
