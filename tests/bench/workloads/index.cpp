// An inverted index of made-up documents, built from standard containers, and queries of it.
#include <algorithm>
#include <cstdio>
#include <iterator>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

namespace
{

struct Document {
    std::string title;
    std::map<std::string, std::vector<int>> positions;
};

// Low numbers are the common words. Some words are too long to fit inside a string object.
std::string make_word()
{
    // NOLINTNEXTLINE(cert-msc32-c,cert-msc51-cpp): every run must do the same work
    static std::mt19937 generator(1);
    auto number = generator() % (generator() % 30000 + 1);
    return std::string(number % 17 + 1, static_cast<char>('a' + number % 26)) +
           std::to_string(number);
}

std::shared_ptr<Document> make_document(int id)
{
    std::ostringstream text;
    for (int i = 0; i < 120; i++)
        text << make_word() << ' ';
    auto document = std::make_shared<Document>();
    document->title = "The document with number " + std::to_string(id);
    std::istringstream words(text.str());
    int position = 0;
    for (std::string word; words >> word;)
        document->positions[word].push_back(position++);
    return document;
}

} // namespace

int main()
{
    constexpr int DOCUMENTS = 6000, KEPT = 2000, QUERIES_FOR_EACH = 5;
    std::map<int, std::shared_ptr<Document>> documents;
    std::unordered_map<std::string, std::set<int>> index;
    size_t hits = 0;
    for (int id = 0; id < DOCUMENTS; id++) {
        documents[id] = make_document(id);
        for (const auto &entry : documents[id]->positions)
            index[entry.first].insert(id);
        if (id >= KEPT) {
            for (const auto &entry : documents[id - KEPT]->positions)
                index[entry.first].erase(id - KEPT);
            documents.erase(id - KEPT);
        }
        for (int i = 0; i < QUERIES_FOR_EACH; i++) {
            const auto &first = index[make_word()];
            const auto &second = index[make_word()];
            std::vector<int> either;
            std::set_union(first.begin(), first.end(), second.begin(), second.end(),
                           std::back_inserter(either));
            std::vector<std::string> titles;
            std::transform(either.begin(), either.end(), std::back_inserter(titles),
                           [&](int found) { return documents[found]->title; });
            hits += titles.size();
        }
    }
    std::printf("%zu\n", hits);
}
