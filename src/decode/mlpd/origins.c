/*
 * Tells apart types and methods of one name. The file gives a class's image, but not those of its
 * generic arguments, and none for a method. There, two that are loaded at once are different.
 */
#include "common/hash.h"
#include "decode/mlpd/decoder.h"

#include <stdio.h>

struct image {
    const char *path;
    uint64_t identity;
};

void origins_load_image(struct decoder *decoder, uint64_t pointer, const char *path,
                        const char *build)
{
    struct origins *origins = &decoder->origins;
    struct image *image = decoder_push(decoder, &origins->images, sizeof *image);
    if (!image)
        return;
    *image = (struct image){definitions_string(decoder, path), hash_text(*build ? build : path, 0)};
    decoder_put(decoder, &origins->image_ids, pointer, origins->images.count);
}

/* What is defined from now on may be the same as before, at another address. */
void origins_unload_image(struct decoder *decoder)
{
    map_deinit(&decoder->origins.counts);
}

/* Counts from 1 the pointers that are defined under one key. */
static uint64_t number_of(struct decoder *decoder, uint64_t key, uint64_t pointer)
{
    struct origins *origins = &decoder->origins;
    uint64_t own_key = hash_bytes(&pointer, sizeof pointer, key);
    uint64_t number = map_get(&origins->numbers, own_key);
    if (!number) {
        number = map_get(&origins->counts, key) + 1;
        decoder_put(decoder, &origins->counts, key, number);
        decoder_put(decoder, &origins->numbers, own_key, number);
    }
    return number;
}

struct origin origins_of_class(struct decoder *decoder, uint64_t class, uint64_t image_pointer,
                               const char *name)
{
    const struct origins *origins = &decoder->origins;
    const struct image *image =
        TABLE_ROW(&origins->images, struct image, map_get(&origins->image_ids, image_pointer) - 1);
    struct origin origin = {image ? image->identity : image_pointer, "assembly"};
    if (image) {
        const char *file = basename(image->path);
        const char *dot = strrchr(file, '.');
        snprintf(origin.assemblies, sizeof origin.assemblies, "%.*s",
                 (int)(dot ? (size_t)(dot - file) : strlen(file)), file);
    }
    if (strchr(name, '<'))
        origin.identity += number_of(decoder, hash_text(name, origin.identity), class);
    return origin;
}

bool origins_of_method(struct decoder *decoder, uint64_t method, const char *name,
                       struct origin *out)
{
    /* The runtime makes several of one wrapper, and of one method that generic instances share. */
    if (*name == '(' || strchr(name, '<'))
        return false;
    *out = (struct origin){number_of(decoder, hash_text(name, 0), method), "assembly"};
    return true;
}

void origins_deinit(struct origins *origins)
{
    array_deinit(&origins->images);
    map_deinit(&origins->image_ids);
    map_deinit(&origins->numbers);
    map_deinit(&origins->counts);
}
