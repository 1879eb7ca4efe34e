// Runs every Nth of the copies of shop_unit.cpp that it is linked with.
#include <array>
#include <cstdlib>

static std::array<size_t (*)(), 10000> works;
static size_t work_count;

void enlist(size_t (*work)())
{
    works.at(work_count++) = work;
}

int main(int count, char **words)
{
    size_t step = count > 1 ? strtoul(words[1], nullptr, 10) : 1;
    size_t sum = 0;
    for (size_t i = 0; i < work_count; i += step)
        sum += works[i]();
    return sum == 0;
}
