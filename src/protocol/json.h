/* cJSON without its traps: exact integers, valid UTF-8, strict parsing. */
#ifndef PROTOCOL_JSON_H
#define PROTOCOL_JSON_H

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Stands for a figure that was not measured: written as null, and read back from it. */
#define JSON_UNKNOWN UINT64_MAX

/* Takes `item`. `key` must outlive the object; with NULL, the item is added to an array. */
cJSON *json_add(cJSON *parent, const char *key, cJSON *item);
cJSON *json_add_object(cJSON *parent, const char *key);
cJSON *json_add_array(cJSON *parent, const char *key);
void json_add_flag(cJSON *parent, const char *key, bool value);
void json_add_u64(cJSON *parent, const char *key, uint64_t value);
/* For a figure that is 0 while it is not known, and so is written as null. */
void json_add_nonzero(cJSON *parent, const char *key, uint64_t value);
/* Copies `key`. */
void json_add_i64(cJSON *parent, const char *key, int64_t value);
void json_add_null(cJSON *parent, const char *key);
void json_add_hex(cJSON *parent, const char *key, uint64_t value);
/* Bytes that are not UTF-8 become U+FFFD, and NULL becomes null. */
void json_add_text(cJSON *parent, const char *key, const char *text);

/* All accept NULL for the object. */
cJSON *json_get(const cJSON *object, const char *key);
uint64_t json_u64(const cJSON *object, const char *key, uint64_t absent);
uint64_t json_hex(const cJSON *object, const char *key);
const char *json_text(const cJSON *object, const char *key, const char *absent);
bool json_is(const cJSON *object, const char *key, const char *text);
bool json_flag(const cJSON *object, const char *key);
/* The text of a list's item; "" if it is something else. */
const char *json_string(const cJSON *item);
/* Makes the member null, if there is one. */
void json_make_null(cJSON *object, const char *key);

/* NULL unless the whole text is one value. */
cJSON *json_parse(const char *text);
/* Before printing what was parsed: cJSON would round integers from 10^15 on. Returns `item`. */
cJSON *json_keep_integers(cJSON *item);

#endif
