#include "decode/profile/managed/code.h"
#include "decode/profile/managed/counters.h"
#include "decode/profile/memory/heapshots.h"
#include "decode/profile/process.h"
#include "decode/profile/texts.h"
#include "decode/profile/threads.h"
#include "unit.h"

#include <stdio.h>

enum { ROUNDS = 60000, PERIOD = 1000 };

struct name {
    char text[32];
};

static struct name name_of(const char *what, uint64_t round)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "%s %llu", what, (unsigned long long)round);
    return name;
}

static void apply(struct profile *profile, struct event event, struct name name)
{
    event.text = name.text;
    event.text_size = strlen(name.text);
    profile_apply(profile, &event, 1);
}

static void assert_named(const struct profile *profile, uint64_t id, struct name name)
{
    assert_string_equal(texts_get(profile, id), name.text);
}

static size_t table_bytes(const struct profile *profile)
{
    size_t bytes = 0;
    LIST_EACH_INDEXED (profile_parts, part) {
        for (const struct table_info *table = part->tables; table->name; table++) {
            const void *member = (const char *)profile->states[part_index] + table->offset;
            if (!(table->flags & TABLE_SINGLE))
                bytes += ((const struct array *)member)->count * table->row_size;
        }
    }
    return bytes;
}

static void rename_all(struct profile *profile, uint64_t round)
{
    apply(profile, (struct event){round, .kind = EVENT_THREAD, .field = {1, 100}},
          name_of("thread", round));
    apply(profile, (struct event){round, .kind = EVENT_TITLE}, name_of("title", round));
    apply(profile, (struct event){round, .kind = EVENT_HEAPSHOT}, name_of("heapshot", round));
    for (int repeat = 0; repeat < 2; repeat++)
        apply(profile, (struct event){round, .kind = EVENT_COUNTER_TEXT}, name_of("value", round));
    apply(profile, (struct event){round, .kind = EVENT_LOAD, .field = {[LOAD_ID] = 1}},
          name_of("unit", round));
}

static void check_names(const struct profile *profile, uint64_t round)
{
    assert_named(profile, ARRAY_AT(&profile->threads->rows, struct thread_row, 1)->name,
                 name_of("thread", round));
    assert_named(profile, profile->process->row.title, name_of("title", round));
    const struct heapshots *heapshots = profile_part(profile, &heapshots_part);
    ARRAY_EACH (&heapshots->shots, const struct heapshot_row, shot)
        assert_named(profile, shot->name, name_of("heapshot", shot->time_ns));
    const struct counters *counters = profile_part(profile, &counters_part);
    const struct counter_row *counter = counters->rows.items;
    assert_int_equal(counter->changes, round + 1);
    assert_named(profile, counter->latest.value, name_of("value", round));
    for (size_t i = 0; i < counter->point_count; i++)
        assert_named(profile, counter->points[i].value,
                     name_of("value", counter->points[i].time_ns));
    const struct code *code = profile_part(profile, &code_part);
    assert_named(profile, ARRAY_AT(&code->units, struct unit_row, 0)->name, name_of("unit", round));
}

/* All the names together would take over 4 MB. */
TEST(names_that_are_replaced_give_their_room_back)
{
    struct profile *profile = profile_create();
    apply(profile,
          (struct event){.kind = EVENT_COUNTER, .field = {[COUNTER_TYPE] = COUNTER_STRING}},
          name_of("counter", 0));
    for (uint64_t round = 0; round < ROUNDS; round++) {
        rename_all(profile, round);
        if (round % PERIOD)
            continue;
        struct profile *copy = profile_copy(profile);
        check_names(copy, round);
        assert_true(table_bytes(copy) < 512 << 10);
        profile_destroy(copy);
    }
    profile_destroy(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_that_are_replaced_give_their_room_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
