/* Loses a block in a thread, below inlined lambdas and templates. */
#include "../keep.h"

#include <thread>
#include <vector>

template <class Type> static inline __attribute__((always_inline)) void lose()
{
    keep(new Type);
}

int main()
{
    std::thread([] { lose<std::vector<unsigned long>>(); }).join();
}
