// Cancels a thread that waits on a socket with a timeout, after a line of input.
#include <cstdio>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

struct Farewell {
    ~Farewell()
    {
        puts("unwound");
    }
};

static void *receive(void *)
{
    Farewell farewell;
    int fds[2];
    timeval hour = {3600, 0};
    socketpair(AF_UNIX, SOCK_STREAM, 0, fds);
    setsockopt(fds[0], SOL_SOCKET, SO_RCVTIMEO, &hour, sizeof hour);
    dprintf(STDOUT_FILENO, "%d 0\n", getpid());
    char byte;
    recv(fds[0], &byte, 1, 0);
    return nullptr;
}

int main()
{
    pthread_t thread;
    pthread_create(&thread, nullptr, receive, nullptr);
    getchar();
    pthread_cancel(thread);
    void *result;
    pthread_join(thread, &result);
    return result != PTHREAD_CANCELED;
}
