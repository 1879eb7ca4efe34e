#include "protocol/json.h"

#include "common/utf8.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

cJSON *json_add(cJSON *parent, const char *key, cJSON *item)
{
    if (key ? cJSON_AddItemToObjectCS(parent, key, item) : cJSON_AddItemToArray(parent, item))
        return item;
    cJSON_Delete(item);
    return NULL;
}

cJSON *json_add_object(cJSON *parent, const char *key)
{
    return json_add(parent, key, cJSON_CreateObject());
}

cJSON *json_add_array(cJSON *parent, const char *key)
{
    return json_add(parent, key, cJSON_CreateArray());
}

void json_add_flag(cJSON *parent, const char *key, bool value)
{
    json_add(parent, key, cJSON_CreateBool(value));
}

void json_add_u64(cJSON *parent, const char *key, uint64_t value)
{
    /* Raw, because cJSON prints large numbers as rounded doubles. */
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, value);
    json_add(parent, key, value == JSON_UNKNOWN ? cJSON_CreateNull() : cJSON_CreateRaw(digits));
}

void json_add_nonzero(cJSON *parent, const char *key, uint64_t value)
{
    json_add_u64(parent, key, value ? value : JSON_UNKNOWN);
}

void json_add_i64(cJSON *parent, const char *key, int64_t value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    cJSON_AddRawToObject(parent, key, digits);
}

void json_add_null(cJSON *parent, const char *key)
{
    json_add(parent, key, cJSON_CreateNull());
}

void json_add_hex(cJSON *parent, const char *key, uint64_t value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "0x%" PRIx64, value);
    json_add(parent, key, cJSON_CreateString(digits));
}

void json_add_text(cJSON *parent, const char *key, const char *text)
{
    char *clean = text ? cJSON_malloc(strlen(text) * strlen(UTF8_REPLACEMENT) + 1) : NULL;
    if (!clean) {
        json_add_null(parent, key);
        return;
    }
    char *out = clean;
    while (*text) {
        size_t length = utf8_read(text, &(uint32_t){0});
        out = length ? mempcpy(out, text, length) : stpcpy(out, UTF8_REPLACEMENT);
        text += length ? length : 1;
    }
    *out = '\0';
    json_add(parent, key, cJSON_CreateString(clean));
    cJSON_free(clean);
}

cJSON *json_get(const cJSON *object, const char *key)
{
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

uint64_t json_u64(const cJSON *object, const char *key, uint64_t absent)
{
    const cJSON *item = json_get(object, key);
    if (cJSON_IsRaw(item))
        return strtoull(item->valuestring, NULL, 10);
    bool fits = cJSON_IsNumber(item) && item->valuedouble >= 0 && item->valuedouble < 0x1p64;
    return fits ? (uint64_t)item->valuedouble : absent;
}

uint64_t json_hex(const cJSON *object, const char *key)
{
    return strtoull(json_text(object, key, ""), NULL, 16);
}

const char *json_text(const cJSON *object, const char *key, const char *absent)
{
    const char *text = cJSON_GetStringValue(json_get(object, key));
    return text ? text : absent;
}

bool json_is(const cJSON *object, const char *key, const char *text)
{
    return strcmp(json_text(object, key, ""), text) == 0;
}

bool json_flag(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(json_get(object, key));
}

const char *json_string(const cJSON *item)
{
    return cJSON_IsString(item) ? item->valuestring : "";
}

void json_make_null(cJSON *object, const char *key)
{
    if (json_get(object, key))
        cJSON_ReplaceItemInObjectCaseSensitive(object, key, cJSON_CreateNull());
}

cJSON *json_parse(const char *text)
{
    return cJSON_ParseWithOpts(text, NULL, true);
}

cJSON *json_keep_integers(cJSON *item)
{
    enum { MAX_DIGITS = 24 };
    cJSON *child;
    cJSON_ArrayForEach (child, item)
        json_keep_integers(child);
    double size = cJSON_IsNumber(item) ? fabs(item->valuedouble) : 0;
    if (size >= 1e15 && size < 0x1p64 && (item->valuestring = cJSON_malloc(MAX_DIGITS))) {
        snprintf(item->valuestring, MAX_DIGITS, "%.0f", item->valuedouble);
        item->type = (item->type & ~cJSON_Number) | cJSON_Raw;
    }
    return item;
}
