#include "decode/profile/homonyms.h"

#include "common/hash.h"
#include "common/origin.h"
#include "common/strings.h"
#include "decode/profile/texts.h"

#include <inttypes.h>
#include <stdio.h>

struct first {
    uint64_t identity, assemblies;
    bool is_qualified;
};

static bool read_origin(const struct event *event, unsigned index, struct origin *out)
{
    struct event rest = *event;
    while (index--)
        rest.text = event_second_text(&rest, &rest.text_size);
    return origin_parse(rest.text, rest.text_size, out);
}

static uint64_t qualify(struct profile *profile, struct homonyms *homonyms, uint64_t plain,
                        uint64_t identity, const char *assemblies)
{
    uint64_t key = hash_bytes(&identity, sizeof identity, plain);
    uint64_t name = map_get(&homonyms->names, key);
    if (name)
        return name;
    uint64_t spelling = hash_text(assemblies, plain);
    uint64_t number = map_get(&homonyms->uses, spelling) + 1;
    profile_map_put(profile, &homonyms->uses, spelling, number);
    char text[EVENT_MAX_TEXT + ORIGIN_MAX_TEXT];
    snprintf(text, sizeof text, "%s" ORIGIN_MARK "%s", texts_get(profile, plain), assemblies);
    if (number > 1)
        STRING_APPEND(text, "", " #%" PRIu64, number);
    STRING_APPEND(text, "", ")");
    if ((name = texts_add(profile, text, sizeof text)))
        profile_map_put(profile, &homonyms->names, key, name);
    return name;
}

uint64_t homonyms_name(struct profile *profile, struct homonyms *homonyms,
                       const struct event *event, unsigned origin_index, struct renaming *out)
{
    *out = (struct renaming){0};
    uint64_t plain = texts_add_event(profile, event);
    struct origin origin;
    if (!plain || !read_origin(event, origin_index, &origin))
        return plain;
    struct first *first =
        TABLE_ROW(&homonyms->firsts, struct first, map_get(&homonyms->first_ids, plain) - 1);
    if (!first && (first = PROFILE_ADD(profile, &homonyms->firsts, struct first))) {
        first->identity = origin.identity;
        first->assemblies = texts_add(profile, origin.assemblies, sizeof origin.assemblies);
        profile_map_put(profile, &homonyms->first_ids, plain, homonyms->firsts.count);
    }
    if (!first || (!first->is_qualified && first->identity == origin.identity))
        return plain;
    if (!first->is_qualified)
        *out = (struct renaming){plain, qualify(profile, homonyms, plain, first->identity,
                                                texts_get(profile, first->assemblies))};
    first->is_qualified = true;
    return qualify(profile, homonyms, plain, origin.identity, origin.assemblies);
}

void homonyms_deinit(struct homonyms *homonyms)
{
    array_deinit(&homonyms->firsts);
    map_deinit(&homonyms->first_ids);
    map_deinit(&homonyms->names);
    map_deinit(&homonyms->uses);
}
