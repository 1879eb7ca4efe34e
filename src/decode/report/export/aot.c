/*
 * The profile that `mono --aot=profile=FILE` reads. After a magic word and a version, each record
 * is a kind, an id and its fields. Numbers take 32 bits, and a string has its length first. The
 * compiler aborts at an id that no earlier record has.
 */
#include "decode/profile/managed/aot.h"
#include "decode/profile/texts.h"
#include "decode/report/export/export.h"

#include <endian.h>

enum { VERSION = 1 << 16, NO_ID = -1, TYPE_IS_CLASS = 0x12, MAX_ARGUMENTS = 256 };
enum record { RECORD_END, RECORD_IMAGE, RECORD_TYPE, RECORD_ARGUMENTS, RECORD_METHOD };

/* A row's id is its number from 1, and the ids of images follow those. */
struct writer {
    FILE *out;
    const struct profile *profile;
    const struct array *rows;
    struct map written; /* 1 + what the row is, by id */
    struct map images;  /* ids, by name */
};

static void put_number(const struct writer *writer, int64_t number)
{
    uint32_t bits = htole32((uint32_t)number);
    fwrite(&bits, sizeof bits, 1, writer->out);
}

static void put_string(const struct writer *writer, const char *text)
{
    put_number(writer, (int64_t)strlen(text));
    fputs(text, writer->out);
}

static void begin(const struct writer *writer, enum record kind, uint64_t id)
{
    fputc((int)kind, writer->out);
    put_number(writer, (int64_t)id);
}

static bool is_written(const struct writer *writer, uint64_t id, enum aot_what what)
{
    return map_get(&writer->written, id) == 1U + what;
}

static bool write_type(struct writer *writer, uint64_t id, const struct aot_row *row)
{
    uint64_t image = map_get(&writer->images, row->first);
    if (!image) {
        image = writer->rows->count + writer->images.count + 1;
        if (!map_put(&writer->images, row->first, image))
            return false;
        begin(writer, RECORD_IMAGE, image);
        put_string(writer, texts_get(writer->profile, row->first));
        /* The build's id, which the compiler does not compare. */
        put_string(writer, "00000000-0000-0000-0000-000000000000");
    }
    begin(writer, RECORD_TYPE, id);
    fputc(TYPE_IS_CLASS, writer->out);
    put_number(writer, (int64_t)image);
    put_number(writer, row->arguments ? (int64_t)row->arguments : NO_ID);
    put_string(writer, texts_get(writer->profile, row->second));
    return true;
}

static bool write_arguments(const struct writer *writer, uint64_t id, const struct aot_row *row)
{
    uint64_t types[MAX_ARGUMENTS];
    size_t count = 0;
    for (; row; row = TABLE_ROW(writer->rows, const struct aot_row, row->arguments - 1)) {
        if (count == MAX_ARGUMENTS)
            return false;
        types[count++] = row->owner;
    }
    begin(writer, RECORD_ARGUMENTS, id);
    put_number(writer, (int64_t)count);
    while (count)
        put_number(writer, (int64_t)types[--count]);
    return true;
}

static bool write_method(struct writer *writer, uint64_t id, const struct aot_row *row)
{
    begin(writer, RECORD_METHOD, id);
    put_number(writer, (int64_t)row->owner);
    put_number(writer, row->arguments ? (int64_t)row->arguments : NO_ID);
    put_number(writer, (int64_t)row->count);
    put_string(writer, texts_get(writer->profile, row->first));
    put_string(writer, texts_get(writer->profile, row->second));
    return true;
}

static bool write_row(struct writer *writer, uint64_t id, const struct aot_row *row)
{
    if (row->arguments && !is_written(writer, row->arguments, AOT_ARGUMENTS))
        return false;
    if (row->what == AOT_TYPE)
        return write_type(writer, id, row);
    if (!is_written(writer, row->owner, AOT_TYPE))
        return false;
    return row->what == AOT_ARGUMENTS ? write_arguments(writer, id, row)
                                      : row->what == AOT_METHOD && write_method(writer, id, row);
}

static int write_aot(const struct export_job *job, struct error *error)
{
    struct query *query = job->shown.query;
    const struct aot *aot = profile_part(query->profile, &aot_part);
    if (!aot->records.count)
        return error_set(error, -ENODATA,
                         "the session names no compiled methods; run a Mono program under "
                         "'tapline run', without --paused");
    struct writer writer = {job->out, query->profile, .rows = &aot->records};
    fputs("AOTPROFILE", job->out);
    put_number(&writer, VERSION);
    for (uint64_t id = 1; id <= aot->records.count; id++) {
        const struct aot_row *row = ARRAY_AT(&aot->records, const struct aot_row, id - 1);
        if (write_row(&writer, id, row))
            query->out_of_memory |= !map_put(&writer.written, id, 1 + row->what);
    }
    begin(&writer, RECORD_END, 0);
    map_deinit(&writer.written);
    map_deinit(&writer.images);
    return 0;
}

const struct export_format aot_format = {
    "aot", "*.aotprofile", EXPORT_BINARY | EXPORT_UNTITLED | EXPORT_ALL_THREADS | EXPORT_ALL_TIME,
    write_aot};
