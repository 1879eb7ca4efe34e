/* Runs a command under a seccomp filter that refuses system calls: refusing NUMBER,... COMMAND...
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { MAX_STEPS = 32 };

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    struct sock_filter steps[MAX_STEPS] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    unsigned short count = 1;
    for (char *rest = argv[1]; *rest && count + 3 <= MAX_STEPS; rest += *rest == ',') {
        unsigned number = (unsigned)strtoul(rest, &rest, 10);
        steps[count++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1);
        steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM);
    }
    steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){count, steps}) < 0)
        return 3;
    execvp(argv[2], argv + 2);
    return 4;
}
