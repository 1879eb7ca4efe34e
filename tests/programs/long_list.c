/* long_list COUNT KEPT: makes COUNT blocks in two lists, and loses all but a list of KEPT. */
#include <stdlib.h>

struct node {
    struct node *next;
    long value;
};

static struct node *volatile head;

static __attribute__((noinline)) void make_list(long count)
{
    head = NULL;
    while (count--) {
        struct node *node = malloc(sizeof *node);
        if (!node)
            abort();
        *node = (struct node){head, 0};
        head = node;
    }
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    long kept = strtol(argv[2], NULL, 10);
    make_list(strtol(argv[1], NULL, 10) - kept);
    make_list(kept);
    return 0;
}
