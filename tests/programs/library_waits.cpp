// Waits in the ways of the library that a macro chooses. Each want_ function waits once for a lock,
// each idle_ function for something else, and each vague_ function for what may be either.
#include "keep.h"

#include <cstdlib>
#include <fstream>
#include <string>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

static volatile pid_t waiter;

// Returns once the thread has slept for a while, and `wake` has let it end.
template <typename Wake> static void let_wait(void (*wait)(), Wake wake)
{
    waiter = 0;
    std::thread thread([wait] {
        waiter = gettid();
        wait();
    });
    for (long call = 0; call != SYS_futex; usleep(1000))
        std::ifstream("/proc/self/task/" + std::to_string(waiter) + "/syscall") >> call;
    usleep(50000);
    wake();
    thread.join();
}

#define WAITER(name, ...)                                                                          \
    extern "C" SITE void name()                                                                    \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
        keep(nullptr);                                                                             \
    }

#if defined(GLIB)
#include <glib.h>

static GMutex mutex;
static GRecMutex recursive;
static GRWLock table;
static GCond condition;
static GAsyncQueue *jobs;

WAITER(want_mutex, g_mutex_lock(&mutex), g_mutex_unlock(&mutex))
WAITER(want_recursive, g_rec_mutex_lock(&recursive), g_rec_mutex_unlock(&recursive))
WAITER(want_read, g_rw_lock_reader_lock(&table), g_rw_lock_reader_unlock(&table))
WAITER(idle_condition, g_mutex_lock(&mutex), g_cond_wait(&condition, &mutex),
       g_mutex_unlock(&mutex))
WAITER(idle_queue, g_async_queue_pop(jobs))

int main()
{
    g_mutex_lock(&mutex);
    let_wait(want_mutex, [] { g_mutex_unlock(&mutex); });
    g_rec_mutex_lock(&recursive);
    let_wait(want_recursive, [] { g_rec_mutex_unlock(&recursive); });
    g_rw_lock_writer_lock(&table);
    let_wait(want_read, [] { g_rw_lock_writer_unlock(&table); });
    // Two signals give the condition's futex the value of a contended mutex.
    g_cond_signal(&condition);
    g_cond_signal(&condition);
    let_wait(idle_condition, [] { g_cond_signal(&condition); });
    jobs = g_async_queue_new();
    let_wait(idle_queue, [] { g_async_queue_push(jobs, jobs); });
}

#elif defined(QT)
// Qt 5's own headers are a large package, and these classes are one pointer each.
struct QMutex {
    enum RecursionMode { NonRecursive, Recursive };
    explicit QMutex(RecursionMode);
    void lock(), unlock();
    void *data;
};
struct QReadWriteLock {
    void lockForRead(), lockForWrite(), unlock();
    void *data;
};
struct QSemaphore {
    void acquire(int), release(int);
    void *data;
};
struct QWaitCondition {
    QWaitCondition();
    bool wait(QMutex *, unsigned long);
    void wakeAll();
    void *data;
};

static QMutex mutex(QMutex::NonRecursive), recursive(QMutex::Recursive);
static QReadWriteLock table;
static QSemaphore jobs;
static QWaitCondition condition;

WAITER(want_mutex, mutex.lock(), mutex.unlock())
WAITER(want_recursive, recursive.lock(), recursive.unlock())
WAITER(want_read, table.lockForRead(), table.unlock())
WAITER(want_write, table.lockForWrite(), table.unlock())
WAITER(idle_semaphore, jobs.acquire(1))
WAITER(idle_condition, mutex.lock(), condition.wait(&mutex, -1UL), mutex.unlock())

int main()
{
    mutex.lock();
    let_wait(want_mutex, [] { mutex.unlock(); });
    recursive.lock();
    let_wait(want_recursive, [] { recursive.unlock(); });
    table.lockForWrite();
    let_wait(want_read, [] { table.unlock(); });
    table.lockForRead();
    let_wait(want_write, [] { table.unlock(); });
    let_wait(idle_semaphore, [] { jobs.release(1); });
    let_wait(idle_condition, [] { condition.wakeAll(); });
}

#elif defined(STANDARD)
#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>
#include <shared_mutex>

static std::shared_mutex table;
static std::shared_timed_mutex timed_table;
static std::timed_mutex timed;
static std::recursive_timed_mutex recursive;
static std::condition_variable_any condition;
static std::promise<void> promise;
static std::atomic<int> state{2};
static const std::chrono::minutes patience(5);

WAITER(want_read, table.lock_shared(), table.unlock_shared())
WAITER(want_write, table.lock(), table.unlock())
WAITER(want_timed_read, if (timed_table.try_lock_shared_for(patience)) timed_table.unlock_shared())
WAITER(want_timed, if (timed.try_lock_for(patience)) timed.unlock())
WAITER(want_recursive, recursive.lock(), recursive.unlock())
WAITER(idle_condition, std::unique_lock<std::shared_mutex> guard(table); condition.wait(guard))
WAITER(idle_future, promise.get_future().wait())
#if __cpp_lib_atomic_wait
WAITER(idle_atomic, state.wait(2))
#endif

int main()
{
    table.lock();
    let_wait(want_read, [] { table.unlock(); });
    table.lock_shared();
    let_wait(want_write, [] { table.unlock_shared(); });
    timed_table.lock();
    let_wait(want_timed_read, [] { timed_table.unlock(); });
    timed.lock();
    let_wait(want_timed, [] { timed.unlock(); });
    recursive.lock();
    let_wait(want_recursive, [] { recursive.unlock(); });
    let_wait(idle_condition, [] { condition.notify_all(); });
    let_wait(idle_future, [] { promise.set_value(); });
#if __cpp_lib_atomic_wait
    let_wait(idle_atomic, [] { state = 0, state.notify_all(); });
#endif
}

#else
#include <linux/futex.h>
#include <semaphore.h>
#include <threads.h>

static mtx_t mutex;
static cnd_t condition;
static pthread_spinlock_t spin;
static sem_t semaphore;
static int word = 2;

WAITER(want_mutex, mtx_lock(&mutex), cnd_signal(&condition), mtx_unlock(&mutex))
WAITER(want_spin, pthread_spin_lock(&spin), pthread_spin_unlock(&spin))
WAITER(idle_condition, cnd_wait(&condition, &mutex))
WAITER(vague_semaphore, sem_wait(&semaphore))
WAITER(vague_futex, syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 2, nullptr))

// A thread that spins shows only by the time that it uses.
extern "C" SITE void hold_spin()
{
    pthread_spin_lock(&spin);
    std::thread thread(want_spin);
    clockid_t clock;
    pthread_getcpuclockid(thread.native_handle(), &clock);
    for (timespec used{}; !used.tv_sec && used.tv_nsec < 70000000; usleep(1000))
        clock_gettime(clock, &used);
    pthread_spin_unlock(&spin);
    thread.join();
}

int main(int argc, char **)
{
    sem_init(&semaphore, 0, 0);
    let_wait(vague_semaphore, [] { sem_post(&semaphore); });
    let_wait(vague_futex, [] { syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1); });
    if (argc > 1)
        return 0;
    pthread_spin_init(&spin, PTHREAD_PROCESS_PRIVATE);
    hold_spin();
    mtx_init(&mutex, mtx_timed);
    cnd_init(&condition);
    mtx_lock(&mutex);
    const timespec past{};
    if (mtx_trylock(&mutex) != thrd_busy ||
        cnd_timedwait(&condition, &mutex, &past) != thrd_timedout)
        abort();
    let_wait(want_mutex, [] { idle_condition(), mtx_unlock(&mutex); });
}
#endif
