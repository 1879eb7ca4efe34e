// Each of the program's functions allocates a size of its own, mostly through library code.
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

#define KEPT __attribute__((noinline))

static void *volatile kept;

namespace shop
{
namespace
{
KEPT void hidden_away_in_a_namespace(int size, const std::string &, std::map<int, int> *)
{
    kept = new char[size];
}
} // namespace

struct Basket {
    std::vector<char> items;

    KEPT void operator()(const std::map<std::string, std::vector<std::string>> &)
    {
        items.reserve(10002);
        kept = this;
    }

    KEPT bool operator<(const std::map<std::string, std::vector<std::string>> &)
    {
        items.reserve(10003);
        return kept;
    }

    template <typename T> KEPT Basket &operator<<(const T &)
    {
        items.reserve(10004);
        kept = this;
        return *this;
    }
};

template <typename T> KEPT std::vector<T> returns_a_library_type(size_t size)
{
    return std::vector<T>(size);
}

KEPT std::string tagged(size_t size)
{
    return std::string(size - 1, 'x');
}

static KEPT void cloned(int size, int /* unused */)
{
    kept = new char[size];
}

// The name of the library's function is then longer than the demangler takes by default.
template <int... N> struct Long {
    char byte;
};

template <int... N> KEPT void fills(std::integer_sequence<int, N...>)
{
    kept = (new std::vector<Long<N...>>(10006))->data();
}

static inline __attribute__((always_inline)) void inlined_and_static()
{
    kept = new char[10011];
}
} // namespace shop

// Rust's standard library has a crate of this name.
namespace core
{
KEPT void load()
{
    kept = new char[10010];
}
} // namespace core

int main()
{
    shop::hidden_away_in_a_namespace(10001, "", nullptr);
    shop::Basket basket;
    basket({});
    basket.operator<({});
    basket << std::map<std::string, std::vector<std::string>>();
    kept = shop::returns_a_library_type<char>(10005).data();
    kept = shop::tagged(10016).data();
    shop::cloned(10007, 1);
    std::function<void()> call = []() KEPT { kept = new char[10008]; };
    call();
    std::thread([] { kept = new char[10009]; }).join();
    core::load();
    shop::inlined_and_static();
    shop::fills(std::make_integer_sequence<int, 300>());
}
