// Allocates behind inlined calls of many shapes: in loops, in cold code, and in library templates.
#include <cstdlib>
#include <vector>

namespace store
{

void *volatile kept;

__attribute__((always_inline)) static inline void take(int size)
{
    if (__builtin_expect(size > 100, 0))
        kept = calloc(1, static_cast<size_t>(size));
    kept = malloc(static_cast<size_t>(size));
}

struct Shelf {
    std::vector<int> numbers;

    __attribute__((always_inline)) void fill(int count)
    {
        for (int i = 0; i < count; i++) {
            numbers.push_back(i);
            take(60 * i + 1);
        }
    }
};

__attribute__((noinline)) size_t stock(int count)
{
    Shelf shelf;
    shelf.fill(count);
    return shelf.numbers.size();
}

} // namespace store

extern "C" void enter(size_t size);

int main(int count, char ** /*words*/)
{
    enter(777);
    return store::stock(count + 3) == 0;
}
