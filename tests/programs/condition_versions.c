/* One wait that times out. glibc keeps an older layout of conditions for old and unversioned
 * callers. */
#include <errno.h>
#include <pthread.h>

#ifdef OLD
__asm__(".symver pthread_cond_init, pthread_cond_init@GLIBC_2.2.5");
__asm__(".symver pthread_cond_timedwait, pthread_cond_timedwait@GLIBC_2.2.5");
#endif

int main(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t condition;
    pthread_cond_init(&condition, NULL);
    pthread_mutex_lock(&mutex);
    return pthread_cond_timedwait(&condition, &mutex, &(struct timespec){0}) != ETIMEDOUT;
}
