#include "decode/profile/managed/young.h"

uint64_t *young_add_page(struct young *young, struct live *live, uint64_t address)
{
    uint64_t number = address / YOUNG_PAGE_SIZE;
    struct young_page *page = ARRAY_PUSH(&young->pages, struct young_page);
    if (!page || !map_put(&young->page_ids, number, young->pages.count))
        return NULL;
    if (number < young->first_page || !young->end_page)
        young->first_page = number;
    if (number >= young->end_page)
        young->end_page = number + 1;
    uint64_t start = number * YOUNG_PAGE_SIZE;
    bool has_old = !live_is_empty_near(live, start);
    for (size_t i = 0; has_old && i < ARRAY_SIZE(page->entries); i++)
        page->entries[i] = young_pack(live_remove(live, start + i * YOUNG_WORD_SIZE));
    return young_find(young, address);
}

void young_clear(struct young *young)
{
    map_deinit(&young->page_ids);
    young->pages.count = young->first_page = young->end_page = 0;
}

void young_deinit(struct young *young)
{
    array_deinit(&young->pages);
    map_deinit(&young->page_ids);
}
