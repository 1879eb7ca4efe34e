/*
 * Obeys its arguments in turn. "write:FILE" and "move:FILE" put FILE in the place of ./plugin.so,
 * by overwriting and by renaming. The others are "load", "unload", "call:SIZE", "fork" and "wait".
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef OWN_FREE
void __libc_free(void *block);

void free(void *block)
{
    __libc_free(block);
}
#endif

static void copy(const char *source, const char *target)
{
    int from = open(source, O_RDONLY);
    int to = open(target, O_WRONLY | O_CREAT | O_TRUNC, 0755);
    if (sendfile(to, from, NULL, 1 << 30) <= 0)
        exit(1);
    close(from);
    close(to);
}

int main(int count, char **words)
{
    void *library = NULL;
    for (char **word = words + 1; word < words + count; word++) {
        const char *operand = strchrnul(*word, ':') + 1;
        if (strncmp(*word, "write:", 6) == 0) {
            copy(operand, "plugin.so");
        } else if (strncmp(*word, "move:", 5) == 0) {
            copy(operand, "next.so");
            rename("next.so", "plugin.so");
        } else if (strncmp(*word, "call:", 5) == 0) {
            ((void (*)(size_t))dlsym(library, "enter"))(strtoul(operand, NULL, 10));
        } else if (strcmp(*word, "load") == 0) {
            library = dlopen("./plugin.so", RTLD_NOW);
        } else if (strcmp(*word, "unload") == 0 && library) {
            dlclose(library);
        } else if (strcmp(*word, "fork") == 0) {
            if (fork())
                return wait(NULL) < 0;
        } else if (write(STDOUT_FILENO, "\n", 1) != 1 || getchar() == EOF) {
            return 1;
        }
    }
    return 0;
}
