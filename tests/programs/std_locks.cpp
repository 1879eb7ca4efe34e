// One thread waits for a std::mutex, and then one for a std::shared_mutex.
#include "keep.h"

#include <atomic>
#include <fstream>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

namespace shop
{
std::mutex till;
std::shared_mutex prices;
} // namespace shop

static std::atomic<pid_t> waiter;

static void await_waiter()
{
    for (long call = 0; call != SYS_futex; usleep(1000))
        std::ifstream("/proc/self/task/" + std::to_string(waiter) + "/syscall") >> call;
    usleep(50000);
}

static SITE void pay()
{
    waiter = gettid();
    const std::lock_guard<std::mutex> guard(shop::till);
}

static SITE void look_up()
{
    waiter = gettid();
    const std::shared_lock<std::shared_mutex> guard(shop::prices);
}

static SITE std::thread count_money()
{
    const std::lock_guard<std::mutex> guard(shop::till);
    std::thread thread(pay);
    await_waiter();
    return thread;
}

static SITE std::thread raise_prices()
{
    const std::unique_lock<std::shared_mutex> guard(shop::prices);
    std::thread thread(look_up);
    await_waiter();
    return thread;
}

int main()
{
    count_money().join();
    raise_prices().join();
}
