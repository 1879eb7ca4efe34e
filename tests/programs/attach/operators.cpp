/* Uses new and delete for each line of its input. */
#include <sys/prctl.h>
#include <unistd.h>

struct alignas(64) Wide {
    char bytes[64];
};

static void *volatile sink;

extern "C" __attribute__((noinline)) void by_new()
{
    sink = new char[10];
    delete[] static_cast<char *>(sink);
    sink = new Wide;
}

int main()
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    for (char line[64];
         write(STDOUT_FILENO, "0\n", 2) > 0 && read(STDIN_FILENO, line, sizeof line) > 0;)
        by_new();
}
