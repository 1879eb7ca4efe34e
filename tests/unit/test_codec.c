#include "protocol/codec.h"
#include "protocol/frame.h"
#include "unit.h"

static struct event random_event(uint64_t *seed, uint64_t time)
{
    struct event event = {.time = time + random_next(seed) % 3,
                          .thread = (uint32_t)(random_next(seed) % 20)};
    do
        event.kind = (uint16_t)(random_next(seed) % KIND_LIMIT);
    while (!kind_table[event.kind].name || codec_is_framing(&event));
    for (size_t i = 0; i < kind_table[event.kind].field_count; i++)
        event.field[i] = random_magnitude(seed);
    event.text = "some text";
    event.text_size = kind_table[event.kind].flags & KIND_TEXT ? random_next(seed) % 10 : 0;
    return event;
}

static const uint8_t *read_event(struct codec *codec, const uint8_t *in, const uint8_t *end,
                                 struct event *event)
{
    do
        in = codec_get(codec, in, end, event);
    while (in && in < end && codec_is_framing(event));
    return in && codec_is_framing(event) ? NULL : in;
}

TEST(events_come_back_whole_and_cut_ones_are_refused)
{
    uint64_t seed = 1;
    struct codec writer = {0};
    struct codec reader = {0};
    for (int i = 0; i < 20000; i++) {
        uint8_t bytes[4 * CODEC_SLACK] = {0};
        struct event written = random_event(&seed, writer.time);
        const uint8_t *end = codec_put_event(&writer, bytes, &written);
        struct event read = {0};
        struct codec scratch = reader;
        assert_true(end == bytes + 1 || !read_event(&scratch, bytes, end - 1, &read));

        read = (struct event){0};
        assert_ptr_equal(read_event(&reader, bytes, end, &read), end);
        assert_int_equal(read.kind, written.kind);
        assert_int_equal(read.time, written.time);
        assert_int_equal(read.thread, written.thread);
        assert_memory_equal(read.field, written.field,
                            kind_table[read.kind].field_count * sizeof(uint64_t));
        assert_int_equal(read.text_size, written.text_size);
    }
}

TEST(any_flipped_bit_of_a_frame_is_noticed)
{
    uint8_t bytes[FRAME_HEADER_SIZE + 4] = {[FRAME_HEADER_SIZE] = 1, 2, 3, 4};
    uint8_t *payload = bytes + FRAME_HEADER_SIZE;
    frame_put_header(&(struct frame){.kind = FRAME_EVENTS, .size = 4}, payload, bytes);
    struct frame frame;
    assert_int_equal(frame_get_header(bytes, sizeof bytes, &frame), FRAME_OK);
    assert_true(frame_payload_is_intact(&frame, payload));
    for (size_t bit = 0; bit < 8 * sizeof bytes; bit++) {
        bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
        assert_false(frame_get_header(bytes, sizeof bytes, &frame) == FRAME_OK &&
                     frame_payload_is_intact(&frame, payload));
        bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_come_back_whole_and_cut_ones_are_refused),
        cmocka_unit_test(any_flipped_bit_of_a_frame_is_noticed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
