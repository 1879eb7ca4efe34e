#include "protocol/json_shortage.h"

#include <cjson/cJSON.h>
#include <stdlib.h>

static _Thread_local uint64_t shortages;

static void *allocate(size_t size)
{
    void *block = malloc(size);
    shortages += !block;
    return block;
}

void json_count_shortages(void)
{
    cJSON_InitHooks(&(cJSON_Hooks){allocate, free});
}

uint64_t json_shortages(void)
{
    return shortages;
}
