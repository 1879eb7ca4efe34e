#include "decode/report/figures.h"
#include "decode/report/label.h"
#include "decode/report/text/session.h"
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

TEST(a_function_that_is_shortened_keeps_its_own_name)
{
    static const char *const cases[][2] = {
        {"a::(anonymous namespace)::get(int, long)", "a::(anonymous namespace)::get()"},
        {"a::(anonymous namespace)::get(int, long)", "...::get()"},
        {"a::B::operator()(int, long) const", "a::B::operator()() const"},
        {"a::B<long>::operator<(a::B<long>)", "a::B<>::operator<(a::B<>)"},
        {"f<&a::B::operator>, long>(int)", "f<>(int)"},
        {"cooperator<long, long>::run(int)", "cooperator<>::run(int)"},
        {"a::tag[abi:cxx11]<long, long>(int)", "a::tag[abi:cxx11]<>(int)"},
        {"a::f(int)::{lambda(int, long)#1}::operator()(int)", "a::f()::{lambda()#1}::operator()()"},
        {"a_namespace::run(int)::{lambda()#1}::operator()()", "...::run()::{lamb..."},
        {"<a::B<u8, fn() -> u8> as a::C<u8>>::put", "<a::B<> as a::C<>>::put"},
        {"<<a::B as a::C>::D as a::E>::put::<u8, u64>", "<<a::B as a::C>::D as a::E>::put::<>"},
        {"a::<impl a::C for u8>::put::<u8, u64>", "a::<impl a::C for u8>::put::<>"},
        {"<shop::db::Store<u8> as core::clone::Clone>::clone", "<Store<> as Clone>::clone"},
        {"<<a::B as a::C>::D as a::E>::put", "<<B as C>::D as E>::put"},
        {"<shop::Store as shop::Sink>::put", "...::put"},
        {"Shop:<Main>b__0 (List`1<string>)", "Shop:<Main>b__0 (List`1<>)"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_string_equal(label_fit_function(cases[i][0], strlen(cases[i][1])).text, cases[i][1]);
}

TEST(an_end_of_unknown_cause_is_not_called_a_kill)
{
    cJSON *session = cJSON_Parse("{\"state\": \"killed\"}");
    assert_string_equal(text_session_state(session).text, "ended");
    cJSON_AddNumberToObject(session, "signal", 9);
    assert_string_equal(text_session_state(session).text, "killed KILL");
    cJSON_Delete(session);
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
        cmocka_unit_test(a_function_that_is_shortened_keeps_its_own_name),
        cmocka_unit_test(an_end_of_unknown_cause_is_not_called_a_kill),
        cmocka_unit_test(sizes_are_read_as_people_type_them)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
