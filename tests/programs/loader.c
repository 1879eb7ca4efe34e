/* Loads, calls and unloads each library in turn, so that they take the same addresses. */
#include <dlfcn.h>
#include <stddef.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        void (*enter)(size_t) = library ? (void (*)(size_t))dlsym(library, "enter") : NULL;
        if (!enter)
            return 1;
        enter(10000 * (size_t)i);
        dlclose(library);
    }
    return 0;
}
