/* Replaces small objects at random, through new and delete. */
#include <cstdint>
#include <cstdlib>

enum { SLOTS = 1 << 12 };

static char *slots[SLOTS];

int main(int, char **argv)
{
    uint64_t random = 88172645463325252ULL;
    for (long left = atol(argv[1]); left; left--) {
        random ^= random << 13;
        random ^= random >> 7;
        random ^= random << 17;
        char *&slot = slots[random % SLOTS];
        delete[] slot;
        slot = new char[16 + (random >> 20) % 240];
        *slot = 1;
    }
    return !slots[0];
}
