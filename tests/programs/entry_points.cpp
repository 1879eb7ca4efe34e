// Calls each way to allocate once, with a size of its own, and frees all but `leaked`.
#include "keep.h"

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <malloc.h>
#include <new>

static volatile size_t impossible = SIZE_MAX / 2;

SITE static bool c_forms(bool glibc)
{
    errno = EDOM;
    void *aligned = nullptr;
    void *blocks[] = {malloc(1001),
                      calloc(2, 501),
                      realloc(keep(nullptr), 1003),
                      reallocarray(keep(nullptr), 4, 251),
                      memalign(64, 1005),
                      aligned_alloc(64, 1024),
                      valloc(1007),
                      glibc ? pvalloc(1008) : valloc(1008),
                      posix_memalign(&aligned, 64, 1009) ? nullptr : aligned};
    bool errno_kept = errno == EDOM;
    bool failed = !realloc(keep(blocks[0]), impossible) && (errno == ENOMEM || !glibc) &&
                  !keep(malloc(impossible));
    for (void *block : blocks)
        free(keep(block));
    return errno_kept && failed;
}

SITE static void string_forms()
{
    static char text[4000];
    memset(keep(text), 'x', 3500);
    free(keep(strdup(text)));
    free(keep(strndup(text, 3100)));
}

SITE static void cpp_forms()
{
    const auto wide = std::align_val_t(64);
    operator delete(keep(operator new(2001)));
    operator delete[](keep(operator new[](2002)));
    operator delete(keep(operator new(2003, std::nothrow)), std::nothrow);
    operator delete[](keep(operator new[](2004, std::nothrow)), std::nothrow);
    operator delete(keep(operator new(2005)), 2005);
    operator delete[](keep(operator new[](2006)), 2006);
    operator delete(keep(operator new(2007, wide)), wide);
    operator delete[](keep(operator new[](2008, wide)), wide);
    operator delete(keep(operator new(2009, wide, std::nothrow)), wide, std::nothrow);
    operator delete[](keep(operator new[](2010, wide, std::nothrow)), wide, std::nothrow);
    operator delete(keep(operator new(2011, wide)), 2011, wide);
    operator delete[](keep(operator new[](2012, wide)), 2012, wide);
}

SITE static bool throwing()
{
    try {
        keep(operator new(impossible));
    } catch (const std::bad_alloc &) {
        return !keep(operator new(impossible, std::nothrow));
    }
    return false;
}

namespace shop
{
template <typename Item> struct Cart {
    SITE void leaked(int count)
    {
        keep(new Item[count]);
    }
};
} // namespace shop

// An argument names another allocator: jemalloc has no pvalloc, and mimalloc's new cannot throw.
int main(int argc, char **argv)
{
    bool right = c_forms(argc < 2) && ((argc > 1 && strstr(argv[1], "mimalloc")) || throwing());
    cpp_forms();
    string_forms();
    shop::Cart<int>().leaked(750);
    return right ? 0 : 1;
}
