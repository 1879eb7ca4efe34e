/*
 * graph SHAPE COUNT [lost]: builds a heap, prints its pid, and waits for the end of its input. With
 * "lost", no variable points to the heap.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct node {
    struct node *left, *right;
    uint64_t value;
};

struct node *first;

int main(int argc, char **argv)
{
    size_t count = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
    struct node **nodes = count ? calloc(count, sizeof(struct node *)) : NULL;
    if (!nodes)
        return 2;
    for (size_t i = 0; i < count; i++) {
        if (!(nodes[i] = calloc(1, sizeof(struct node))))
            abort();
    }
    for (size_t i = 0; i < count; i++) {
        if (strcmp(argv[1], "tree") == 0) {
            nodes[i]->left = 2 * i + 1 < count ? nodes[2 * i + 1] : NULL;
            nodes[i]->right = 2 * i + 2 < count ? nodes[2 * i + 2] : NULL;
        } else if (strcmp(argv[1], "random") == 0) {
            nodes[i]->left = nodes[(size_t)random() % count];
            nodes[i]->right = nodes[(size_t)random() % count];
        } else {
            nodes[i]->left = i + 1 < count ? nodes[i + 1] : NULL;
            nodes[i]->right = i && strcmp(argv[1], "doubly-linked") == 0 ? nodes[i - 1] : NULL;
        }
    }
    first = argc > 3 && strcmp(argv[3], "lost") == 0 ? NULL : nodes[0];
    free((void *)nodes);
    printf("%d\n", getpid());
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return 0;
}
