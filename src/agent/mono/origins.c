#include "agent/mono/origins.h"

#include "common/hash.h"
#include "common/strings.h"

enum { MAX_DEPTH = 16 };

static void add_token(struct origin *origin, MonoImage *image, uint32_t token)
{
    /* Code that is emitted again and again would otherwise get ever more rows. */
    if (!mono_image_is_dynamic(image) && mono_image_get_guid(image))
        origin->identity = hash_bytes(&token, sizeof token,
                                      hash_text(mono_image_get_guid(image), origin->identity));
}

static void add_class(struct origin *origin, MonoClass *class, unsigned depth);

static void add_arguments(struct origin *origin, const struct generic_arguments *arguments,
                          unsigned depth)
{
    for (unsigned i = 0; arguments && depth < MAX_DEPTH && i < arguments->count; i++) {
        int kind = mono_type_get_type(arguments->types[i]);
        if (kind != MONO_TYPE_VAR && kind != MONO_TYPE_MVAR)
            add_class(origin, mono_class_from_mono_type(arguments->types[i]), depth + 1);
    }
}

static void add_class(struct origin *origin, MonoClass *class, unsigned depth)
{
    while (mono_class_get_rank(class))
        class = mono_class_get_element_class(class);
    int kind = mono_type_get_type(mono_class_get_type(class));
    if (kind == MONO_TYPE_VAR || kind == MONO_TYPE_MVAR)
        return;
    MonoImage *image = mono_class_get_image(class);
    const char *name = mono_image_get_name(image);
    add_token(origin, image, mono_class_get_type_token(class));
    if (name && image != mono_get_corlib()) {
        origin->identity = hash_text(name, origin->identity);
        STRING_APPEND(origin->assemblies, ", ", "%s", name);
    }
    const struct generic_context *context = mono_class_get_context(class);
    add_arguments(origin, context ? context->of_class : NULL, depth);
}

static struct origin completed(struct origin origin)
{
    if (!*origin.assemblies)
        STRING_APPEND(origin.assemblies, "", "mscorlib");
    return origin;
}

struct origin origins_of_class(MonoClass *class)
{
    struct origin origin = {0};
    add_class(&origin, class, 0);
    return completed(origin);
}

struct origin origins_of_method(MonoMethod *method)
{
    struct origin origin = {0};
    MonoClass *class = mono_method_get_class(method);
    add_class(&origin, class, 0);
    add_token(&origin, mono_class_get_image(class), mono_method_get_token(method));
    const struct generic_context *context = mono_method_get_context(method);
    add_arguments(&origin, context ? context->of_method : NULL, 0);
    return completed(origin);
}
