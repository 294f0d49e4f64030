/* A saved file as sessions of a hub. */
#include "bridge/input/input.h"

#include "bridge/input/reading.h"
#include "core/limit.h"
#include "core/log.h"
#include "core/text.h"
#include "proto/pprof_read.h"
#include "proto/recording.h"

/* So much of a file tells its format. */
#define HEAD_SIZE (1024 * KIB)

#define PPROF_TEXT                                                                                 \
    "it is in a text format of pprof; fetch it without debug=1, or use `pprof -proto`"
#define UNPACK_FIRST "; unpack it first, or use gzip or lz4"

static bool open_maps(struct input *input, struct error *error)
{
    const struct buffer *paths = &input->settings->maps;

    if (!buffer_reserve(&input->maps, paths->size))
        return error_no_memory(error);
    for (size_t i = 0; i < BUFFER_COUNT(paths, const char *); i++) {
        const char *path = BUFFER_ITEMS(paths, const char *)[i];

        if (strcmp(path, "-") == 0 && strcmp(input->settings->operand, "-") == 0)
            return error_set(error, ERROR_INVALID, "--map: standard input is the profile already");

        struct inflow *map = inflow_open(path, input->settings->limits.unpacked, error);
        if (!map)
            return error_set(error, error->code, "--map: %s", error->text);
        buffer_append(&input->maps, &map, sizeof(struct inflow *));
    }
    return true;
}

bool input_open(struct input *input, const struct settings *settings, struct error *error)
{
    *input =
        (struct input){.settings = settings,
                       .kind = settings->query.kind,
                       .inflow = inflow_open(settings->operand, settings->limits.unpacked, error)};
    if (!input->inflow || !open_maps(input, error)) {
        input_close(input);
        return false;
    }
    input->name = inflow_name(input->inflow);
    input->fd = inflow_descriptor(input->inflow);

    const char *base = text_base_name(input->name);
    text_clean(input->title, sizeof input->title, base, strlen(base));
    return true;
}

void input_close(struct input *input)
{
    for (size_t i = 0; i < BUFFER_COUNT(&input->maps, struct inflow *); i++)
        inflow_close(BUFFER_ITEMS(&input->maps, struct inflow *)[i]);
    buffer_free(&input->maps);
    inflow_close(input->inflow);
}

static bool begins_with(const struct buffer *bytes, const char *magic, size_t size)
{
    return !size || (bytes->size >= size && memcmp(bytes->data, magic, size) == 0);
}

/* The decoder of its successor knows what to say of it. */
static bool is_netperf(const struct buffer *head)
{
    return begins_with(head, "\x14\0\0\0!Fas", 8);
}

/* The first that the file begins with the `magic` of, or that `is_at` its head, reads or refuses
 * it. What none claims is text. */
static const struct input_format {
    const char *magic;
    bool (*is_at)(const struct buffer *head);
    bool (*read)(struct reading *reading, struct error *error);
    bool is_named; /* it has its own names, and one event */
    const char *refusal;
} formats[] = {
    {RECORDING_MAGIC, .read = replay_read, .is_named = true},
    {"Nettrace", .read = trace_read, .is_named = true},
    {.is_at = is_netperf, .read = trace_read},
    {"PERFILE2", .refusal = "it is perf's own file; pipe `perf script -i FILE` into Flametap"},
    {"DTiJ", .refusal = "it is a jitdump, which has no samples; give it to --map"},
    {"\x28\xb5\x2f\xfd", .refusal = "it is compressed with zstd" UNPACK_FIRST},
    {"\xfd\x37zXZ", .refusal = "it is compressed with xz" UNPACK_FIRST},
    {"BZh91AY", .refusal = "it is compressed with bzip2" UNPACK_FIRST},
    {"PK\3\4", .refusal = "it is a zip archive" UNPACK_FIRST},
    {"\x02\x21\x4c\x18", .refusal = "it is in the legacy format of LZ4" UNPACK_FIRST},
    {"heap profile: ", .refusal = PPROF_TEXT},
    {"goroutine profile: ", .refusal = PPROF_TEXT},
    {"threadcreate profile: ", .refusal = PPROF_TEXT},
    {"--- contention:", .refusal = PPROF_TEXT},
    {"--- mutex:", .refusal = PPROF_TEXT},
    {.is_at = pprof_is_at, .read = importing_read_pprof},
    {"", .read = importing_read_text},
};

static const struct input_format *find_format(const struct buffer *head)
{
    const struct input_format *format = formats;

    while (format->magic ? !begins_with(head, format->magic, strlen(format->magic))
                         : !format->is_at(head))
        format++;
    return format;
}

static void ignore(void *context, enum kind kind)
{
    (void)context;
    (void)kind;
}

bool input_read(struct input *input, struct hub *hub, void (*begun)(void *context, enum kind kind),
                void *context, struct error *error)
{
    struct reading reading = {input, hub, begun ? begun : ignore, context, {0}, false};
    const struct settings *settings = input->settings;

    while (reading.bytes.size < HEAD_SIZE && inflow_read(input->inflow, &reading.bytes))
        continue;

    const struct input_format *format = find_format(&reading.bytes);
    if (format->is_named && (settings->maps.size || settings->event || settings->periods))
        log_warning("--map, --event and --periods are for other tools' profiles, and are "
                    "of no use for %s",
                    input->name);

    bool done = format->read ? format->read(&reading, error)
                             : error_set(error, ERROR_INVALID, "%s", format->refusal);
    buffer_free(&reading.bytes);
    return done || error_set(error, error->code, "cannot read %s: %s", input->name, error->text);
}
