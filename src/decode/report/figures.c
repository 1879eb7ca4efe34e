#include "decode/report/figures.h"

#include "common/clock.h"
#include "protocol/json.h"

#include <inttypes.h>
#include <stdio.h>

static const struct figure unknown = {"-"};

struct figure figure_count(uint64_t count)
{
    if (count == JSON_UNKNOWN)
        return unknown;
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct figure figure = {0};
    char *out = figure.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return figure;
}

/* Three significant digits, in the largest unit that leaves a whole part. */
static struct figure scaled(uint64_t amount, double step, const char *const *units)
{
    if (amount == JSON_UNKNOWN)
        return unknown;
    double value = (double)amount;
    size_t unit = 0;
    for (; value >= step - 0.5 && units[unit + 1]; unit++)
        value /= step;
    int decimals = !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f %s", decimals, value, units[unit]);
    return figure;
}

struct figure figure_bytes(uint64_t bytes)
{
    return scaled(bytes, 1024, (const char *[]){"B", "KiB", "MiB", "GiB", "TiB", "PiB", NULL});
}

struct figure figure_duration(uint64_t ns)
{
    uint64_t seconds = ns / NS_PER_S;
    if (seconds < 120 || ns == JSON_UNKNOWN)
        return scaled(ns, 1000, (const char *[]){"ns", "us", "ms", "s", NULL});
    bool hours = seconds >= 3600;
    uint64_t count = hours ? seconds / 60 : seconds;
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%" PRIu64 "%s %02" PRIu64 "%s", count / 60,
             hours ? "h" : "m", count % 60, hours ? "m" : "s");
    return figure;
}

struct figure figure_share(uint64_t part, uint64_t whole)
{
    if (!whole || whole == JSON_UNKNOWN || part == JSON_UNKNOWN)
        return unknown;
    double percent = 100.0 * (double)part / (double)whole;
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f%%", percent < 99.95, percent);
    return figure;
}

struct figure figure_of(enum unit unit, uint64_t value)
{
    return unit == UNIT_BYTES ? figure_bytes(value)
           : unit == UNIT_NS  ? figure_duration(value)
                              : figure_count(value);
}

struct phrase figure_counted(uint64_t count, const char *noun)
{
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%s %s%s", figure_count(count).text, noun,
             count == 1 ? "" : "s");
    return phrase;
}

struct phrase figure_amount(const cJSON *object, const char *prefix, const char *noun)
{
    char bytes[32];
    char count[32];
    snprintf(bytes, sizeof bytes, "%sbytes", prefix);
    snprintf(count, sizeof count, "%scount", prefix);
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%s in %.60s", figure_bytes_in(object, bytes).text,
             figure_counted(json_u64(object, count, JSON_UNKNOWN), noun).text);
    return phrase;
}
