/* Opens an allocator, and keeps the address of one of its functions if it is given a name. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

static void *volatile copy;

int main(int count, char **arguments)
{
    void *library = dlopen(arguments[1], RTLD_NOW);
    if (!library || (count > 2 && !(copy = dlsym(library, arguments[2]))))
        return 1;
    printf("%d\n", getpid());
    fflush(stdout);
    getchar();
    return 0;
}
