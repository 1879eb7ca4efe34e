#include "decode/report/figures.h"
#include "decode/report/label.h"
#include "protocol/options.h"
#include "unit.h"

TEST(figures_read_well_at_the_edges_of_their_units)
{
    assert_string_equal(figure_bytes(1023).text, "1023 B");
    assert_string_equal(figure_bytes(1024).text, "1.00 KiB");
    assert_string_equal(figure_bytes((1 << 20) - 1).text, "1.00 MiB");
    assert_string_equal(figure_count(1234567).text, "1,234,567");
    assert_string_equal(figure_duration(999999).text, "1.00 ms");
    assert_string_equal(figure_duration(3725000000000).text, "1h 02m");
    assert_string_equal(figure_count(JSON_UNKNOWN).text, "-");
}

TEST(labels_are_safe_and_fit)
{
    assert_string_equal(label_fit("a\x1b\xc2\x9b\xff\xe2\x80\xae\xe2\x80\xacz", 10).text,
                        "a?????z");
    assert_string_equal(label_fit("abcdefgh", 6).text, "abc...");
    assert_string_equal(label_fit_function("ns::map<a, b<c> >::put(int)", 20).text,
                        "ns::map<>::put(int)");
    assert_string_equal(label_fit_function("x<long>::operator<<(long, long)", 18).text,
                        "x<>::operator<<()");
}

TEST(sizes_are_read_as_people_type_them)
{
    uint64_t bytes;
    assert_true(options_parse_size("512k", &bytes) && bytes == 512 << 10);
    assert_true(options_parse_size("1.5 GiB", &bytes) && bytes == UINT64_C(3) << 29);
    assert_false(options_parse_size("-1", &bytes) || options_parse_size("", &bytes) ||
                 options_parse_size("1e30", &bytes) || options_parse_size("5X", &bytes));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(figures_read_well_at_the_edges_of_their_units),
        cmocka_unit_test(labels_are_safe_and_fit),
        cmocka_unit_test(sizes_are_read_as_people_type_them)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
