#include "protocol/run_page.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

int run_page_create(void)
{
    /* Growing a file past the limit would raise SIGXFSZ. */
    struct rlimit limit = {0};
    getrlimit(RLIMIT_FSIZE, &limit);
    int fd = memfd_create("tapline-run", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (limit.rlim_cur >= sizeof(struct run_page) && ftruncate(fd, sizeof(struct run_page)) == 0)
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
    return fd;
}

struct run_page *run_page_map(int fd)
{
    /* A file that could shrink would end its reader with SIGBUS. */
    int seals = fcntl(fd, F_GET_SEALS);
    struct stat file;
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &file) < 0 ||
        file.st_size != sizeof(struct run_page))
        return NULL;
    void *page = mmap(NULL, sizeof(struct run_page), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return page == MAP_FAILED ? NULL : page;
}

void run_page_unmap(struct run_page *page)
{
    if (page)
        munmap(page, sizeof *page);
}

void run_page_add_killed(struct run_page *page, pid_t pid, uint64_t most_rss_bytes)
{
    uint64_t old = page->killed_rss_bytes;
    while (old < most_rss_bytes &&
           !atomic_compare_exchange_weak(&page->killed_rss_bytes, &old, most_rss_bytes))
        continue;
    uint32_t index = page->killed_count++;
    if (index < RUN_MAX_KILLED)
        page->killed[index] = pid;
}

bool run_page_take_killed(struct run_page *page, pid_t pid)
{
    for (uint32_t i = 0; i < RUN_MAX_KILLED && i < page->killed_count; i++) {
        if (page->killed[i] == pid)
            return atomic_exchange(&page->killed[i], 0);
    }
    return false;
}
