#include "protocol/json.h"

#include <inttypes.h>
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

void json_add_hex(cJSON *parent, const char *key, uint64_t value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "0x%" PRIx64, value);
    json_add(parent, key, cJSON_CreateString(digits));
}

size_t utf8_length(const char *text)
{
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return 0;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= smallest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

void json_add_text(cJSON *parent, const char *key, const char *text)
{
    static const char replacement[] = "\xef\xbf\xbd";
    char *clean = text ? cJSON_malloc(strlen(text) * strlen(replacement) + 1) : NULL;
    if (!clean) {
        json_add(parent, key, cJSON_CreateNull());
        return;
    }
    char *out = clean;
    while (*text) {
        size_t length = utf8_length(text);
        out = length ? mempcpy(out, text, length) : stpcpy(out, replacement);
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

bool json_flag(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(json_get(object, key));
}

cJSON *json_parse(const char *text)
{
    return cJSON_ParseWithOpts(text, NULL, true);
}
