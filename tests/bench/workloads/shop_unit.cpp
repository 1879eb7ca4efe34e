// One unit of a large C++ program, with the templates of a typical one. bench_symbols.py makes
// copies of its object file, and writes another number into the namespace's name in each.
#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

void enlist(size_t (*work)());

namespace unit0000
{

template <int Kind> struct Item {
    std::string name;
    std::vector<double> prices;
};

template <int Kind> class Store
{
  public:
    void add(int number)
    {
        std::ostringstream name;
        name << "an item with a long name, number " << number;
        auto item = std::make_shared<Item<Kind>>();
        item->name = name.str();
        item->prices.resize(static_cast<size_t>(number) % 7 + 1, number);
        by_name[item->name] = item;
        by_size[item->prices.size()].push_back(*item);
        recent.push_back(item);
        tasks.emplace_back(
            [item, label = name.str()] { return item->prices.size() + label.size(); });
    }

    size_t total()
    {
        std::vector<std::shared_ptr<Item<Kind>>> sorted(recent.begin(), recent.end());
        std::stable_sort(sorted.begin(), sorted.end(),
                         [](const auto &a, const auto &b) { return a->name < b->name; });
        std::set<std::shared_ptr<Item<Kind>>> distinct(sorted.begin(), sorted.end());
        size_t sum = distinct.size();
        for (const auto &task : tasks)
            sum += task();
        return sum;
    }

  private:
    std::unordered_map<std::string, std::shared_ptr<Item<Kind>>> by_name;
    std::map<size_t, std::vector<Item<Kind>>> by_size;
    std::deque<std::shared_ptr<Item<Kind>>> recent;
    std::vector<std::function<size_t()>> tasks;
};

template <int Kind> static size_t trade()
{
    Store<Kind> store;
    for (int number = 0; number < 20; number++)
        store.add(number);
    return store.total();
}

static size_t work()
{
    return trade<0>() + trade<1>() + trade<2>();
}

__attribute__((constructor)) static void start()
{
    enlist(work);
}

} // namespace unit0000
