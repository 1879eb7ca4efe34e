#include "daemon/sources/presence.h"

#include "protocol/shared.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

_Static_assert(PRESENCE_GONE == FUTEX_OWNER_DIED, "the kernel writes this value");

/*
 * The kernel finds each futex at one distance from its link. The program must not reach the links,
 * so each has a private page before a mapping of the control page. That rules out a pthread mutex.
 */
struct presence {
    struct robust_list link;
    struct robust_list *previous;
    alignas(PAGE_BYTES) struct shared_control control;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct robust_list_head head = {.list = {&head.list},
                                       .futex_offset = offsetof(struct presence, control.presence)};
static size_t count;
static uint32_t holder;

static void set_previous(struct robust_list *link, struct robust_list *previous)
{
    if (link != &head.list)
        CONTAINER_OF(link, struct presence, link)->previous = previous;
}

static bool add(struct presence *presence)
{
    pthread_mutex_lock(&lock);
    bool fits = holder && count < ROBUST_LIST_LIMIT;
    if (fits) {
        count++;
        presence->link.next = head.list.next;
        presence->previous = &head.list;
        set_previous(head.list.next, &presence->link);
        /* A kill may come between any two stores. */
        __atomic_store_n(&head.list.next, &presence->link, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&lock);
    return fits;
}

struct presence *presence_claim(int memfd)
{
    int access = PROT_READ | PROT_WRITE;
    struct presence *presence =
        mmap(NULL, sizeof *presence, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (presence == MAP_FAILED)
        return NULL;
    if (mmap(&presence->control, SHARED_CONTROL_SIZE, access, MAP_SHARED | MAP_FIXED, memfd, 0) ==
            MAP_FAILED ||
        !add(presence)) {
        munmap(presence, sizeof *presence);
        return NULL;
    }
    atomic_compare_exchange_strong(&presence->control.presence, &(uint32_t){PRESENCE_UNCLAIMED},
                                   holder);
    return presence;
}

void presence_release(struct presence *presence)
{
    if (!presence)
        return;
    shared_mark_gone(&presence->control);
    pthread_mutex_lock(&lock);
    count--;
    presence->previous->next = presence->link.next;
    set_previous(presence->link.next, presence->previous);
    pthread_mutex_unlock(&lock);
    munmap(presence, sizeof *presence);
}

/* This replaces glibc's list, so the loop's thread must hold no robust mutex. */
static int start(struct daemon *daemon, struct error *error)
{
    (void)daemon, (void)error;
    if (syscall(SYS_set_robust_list, &head, sizeof head) == 0)
        holder = (uint32_t)gettid();
    return 0;
}

const struct service presence_service = {.start = start};
