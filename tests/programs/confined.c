/* Forbids itself a system call in the way that its first argument names, and runs the others. */
#include "keep.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static SITE void *churn(void *endless)
{
    for (int i = 0; endless || i < 200000; i++)
        free(keep(malloc(10)));
    return NULL;
}

static long forbid(unsigned number, bool for_all_threads)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return for_all_threads
               ? syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter)
               : prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    churn(NULL);
    /* As libseccomp asks what the kernel has. */
    syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL);
    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, NULL);
    if (!strcmp(argv[1], "strict") && prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0) {
        churn(NULL);
        syscall(SYS_exit, 0);
    }
    pthread_t thread;
    bool threads = !strcmp(argv[1], "threads");
    if (threads)
        pthread_create(&thread, NULL, churn, "");
    if (forbid(strcmp(argv[1], "harmless") ? SYS_sendmsg : SYS_clone, threads) < 0)
        return 3;
    churn(NULL);
    execv(argv[2], argv + 2);
    return 4;
}
