/* Other tools' profiles: the text formats, pprof, and the compressions and encodings of a file. */
#include <iconv.h>
#include <lz4frame.h>
#include <zlib.h>

#include "bridge/input/inflow.h"
#include "core/deflate.h"
#include "decoders/stack_text.h"
#include "proto/pprof_read.h"
#include "session/recordings/importer.h"
#include "tests/fuzz/scene.h"
#include "tests/fuzz/survey.h"

#define MEMORY (16 * MIB)

struct listener {
    struct import import;
    uint64_t digest;
    uint64_t weight;
};

static void listen_to(void *context, const struct import_sample *sample)
{
    struct listener *listener = context;
    const struct import *import = &listener->import;
    const uint64_t numbers[] = {sample->weight, sample->samples, (uint64_t)sample->time,
                                sample->pid,    sample->thread,  import->truncated};

    listener->weight += sample->weight;
    listener->digest = hash_bytes(numbers, sizeof numbers, listener->digest);
    for (uint32_t i = 0; i < import->depth; i++) {
        if (import->stack[i])
            listener->digest ^= import_site(import, import->stack[i])->site.function.hash * (i + 1);
    }
}

static void feed_text(const struct stack_text *format, struct import *import, struct cursor text,
                      size_t step)
{
    struct stack_reader *reader = stack_reader_create(format, import);

    for (struct cursor piece; (piece = next_piece(&text, step)).at != piece.end;)
        stack_reader_feed(reader, piece.at, cursor_left(&piece));
    stack_reader_finish(reader, true);
}

static uint64_t digest_of(const struct stack_text *format, struct cursor text, size_t step)
{
    struct listener listener = {.import = {.periods = true, .take = listen_to}};

    listener.import.context = &listener;
    feed_text(format, &listener.import, text, step);
    REQUIRE(listener.weight == listener.import.weight && is_clean_lines(&listener.import.warnings));

    uint64_t digest = listener.digest + listener.import.bad_lines.count;
    import_free(&listener.import);
    return digest;
}

static bool feed_pprof(struct import *import, struct cursor input, struct error *error)
{
    struct pprof_reader *reader = pprof_reader_create(import, MEMORY);
    bool done = true;

    for (int pass = 0; done && pass < PPROF_PASSES; pass++) {
        struct cursor rest = input;

        for (const uint8_t *before = NULL; done && rest.at != before;) {
            before = rest.at;
            done = pprof_read_some(reader, &rest, error);
        }
        done = done && pprof_end_pass(reader, cursor_left(&rest), error);
    }
    pprof_reader_destroy(reader);
    return done;
}

/* With no format, it is pprof. All the weight that was read is in the profile. */
static void import_all(const struct stack_text *format, struct cursor input, uint8_t choice)
{
    struct survey survey;
    struct importer importer = {
        .import = {.periods = choice & 8, .take = importer_take, .context = &importer},
        .title = "",
        .format = "",
        .memory = MEMORY};
    struct error error = {0};

    survey_open(&survey, (struct hub_limits){INT64_MAX, SIZE_MAX});
    importer.hub = survey.hub;
    if (format)
        feed_text(format, &importer.import, input, SIZE_MAX);
    else
        REQUIRE(feed_pprof(&importer.import, input, &error) || is_explained(&error));

    int64_t end = importer_finish(&importer);
    struct command all = {.type = COMMAND_PROFILE, .query = {.kind = KIND_CPU, .alone = true}};
    const struct answer *answer = error.code ? NULL : survey_ask(&survey, all, end);
    if (answer && answer->profile && !answer->profile->losses.count[LOSS_SAMPLES])
        REQUIRE((uint64_t)profile_total(answer->profile).time == importer.import.weight);
    if (answer && choice >> 4)
        survey_all(&survey, end, choice | 2);
    import_free(&importer.import);
    survey_close(&survey);
}

static void run_text(struct cursor text, uint8_t choice)
{
    const struct stack_text *format =
        stack_text_find(text.at, cursor_left(&text), &(struct bad_lines){0});

    if (format && choice & 4)
        REQUIRE(digest_of(format, text, SIZE_MAX) == digest_of(format, text, 1 + choice / 8));
    else if (format)
        import_all(format, text, choice);
}

static const char *const texts[] = {
    "main;work_[j];read_[k] 3\r\nmain;La/B;::g([La/C;)V;[blocked] 1.5e1\n# note\n_ZN1a1fEv\t2",
    "# cmdline : perf record\nmy app 27/28 [003] K 4.000000001: 250000 cpu-clock:ppp:\n"
    "\tffffffff816e6178 fault+0x1 ([kernel.kallsyms])\n\t10 g (inlined)\n  w.c:6\n"
    "\t11d3 JS:*hot /a.js:3:1+0x4 (/tmp/perf-1.map)\n\t0 [unknown] (/lib/c.so (deleted))\n\n"
    "a 1 5.0: PERF_RECORD_LOST lost 3\na 7 [-01] 2024-05-01 12:00:00.000001 6.5: 9 cycles:\n"
    "\t20 f\n ABI:2    AX:0x1\n\n",
    "  dd 27 7.0:  20 page-faults:  556ae5c4415e hot+0x15 (/bin/dd)\n"
    "  dd 27 8.0:  30 page-faults:  7ffd00001000  556ae5c44100 cold\n",
    "CPU     ID                    FUNCTION:NAME\n  0  64091                        :tick-60s\n\n"
    "              a`_ZN1a1fEv+0x1\n              a`0x10\n              0x20\n                8\n"
    "     1234  node      \n              << adaptor >>\n                9\n  sshd       40\n",
};

static void sow_text(struct seeds *seeds)
{
    for (size_t i = 0; i < 2 * COUNT_OF(texts); i++)
        sow(seeds, i % 2 ? 4 : 8, texts[i / 2], strlen(texts[i / 2]));
    sow_files(seeds, 4, "../shared/fixtures/perf-script/*");
}

static void run_pprof(struct cursor input, uint8_t choice)
{
    struct buffer file = borrow_bytes(input);

    if (pprof_is_at(&file))
        import_all(NULL, input, choice);
}

static struct buffer read_file(struct cursor file, bool *whole)
{
    struct error error;
    struct inflow *inflow = inflow_open(file_of(file), 64 * MIB, &error);
    struct buffer bytes = {0};

    REQUIRE(inflow);
    while (inflow_read(inflow, &bytes))
        continue;
    *whole = inflow_check(inflow, &error);
    REQUIRE(*whole || is_explained(&error));
    inflow_close(inflow);
    return bytes;
}

static void sow_pprof(struct seeds *seeds)
{
    static const char *const queries[] = {"kind=wall", "name=b"};

    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        struct buffer packed = scene_write("pprof", queries[i]);
        struct buffer plain = read_file(cursor_over(packed.data, packed.size), &(bool){false});

        sow_buffer(seeds, 0, &plain);
        buffer_free(&packed);
    }
}

enum {
    AS_GZIP = 1,
    AS_LZ4 = 2,
};

/* False if it is not UTF-8. */
static bool encode(struct buffer *text, const char *encoding)
{
    struct buffer out = {0};
    iconv_t encoder = iconv_open(encoding, "UTF-8");
    char *from = (char *)text->data;
    size_t room = 4 * text->size;
    char *to = buffer_extend(&out, room);
    bool valid = iconv(encoder, &from, &text->size, &to, &room) == 0;

    (void)iconv_close(encoder);
    out.size -= room;
    buffer_free(text);
    *text = out;
    return valid;
}

static void compress_as(struct buffer *bytes, unsigned layer)
{
    struct buffer out = {0};
    size_t room = LZ4F_compressFrameBound(bytes->size, NULL);

    if (layer == AS_GZIP)
        deflate_append(&out, bytes->data, bytes->size);
    else if (buffer_reserve(&out, room))
        out.size = LZ4F_compressFrame(out.data, room, bytes->data, bytes->size, NULL);
    buffer_free(bytes);
    *bytes = out;
}

/* False if the text cannot be saved in the way that `choice` says. */
static bool save(struct buffer *text, uint8_t choice)
{
    static const char *const encodings[] = {"UTF-16LE", "UTF-16BE", "UTF-32LE", "UTF-32BE"};
    bool valid = !(choice & 4) || encode(text, encodings[choice / 8 % COUNT_OF(encodings)]);

    if (choice & AS_LZ4)
        compress_as(text, AS_LZ4);
    if (choice & AS_GZIP)
        compress_as(text, AS_GZIP);
    return valid;
}

#define MARKED "\xef\xbb\xbf#"

/* Any bytes are a file to `view`. Or they are text, which reads the same however it is saved. */
static void run_file(struct cursor input, uint8_t choice)
{
    struct buffer text = {0};
    struct buffer saved = {0};

    if (choice < 0xe0) {
        survey_file(input, choice);
        return;
    }
    buffer_append_text(&text, MARKED);
    buffer_append(&text, input.at, cursor_left(&input));
    buffer_append(&saved, text.data, text.size);
    if (save(&saved, choice)) {
        bool whole;
        struct buffer read = read_file(cursor_over(saved.data, saved.size), &whole);

        REQUIRE(whole && is_same(&read, &text));
        buffer_free(&read);
    }
    buffer_free(&text);
    buffer_free(&saved);
}

static void sow_saved(struct seeds *seeds)
{
    struct buffer pprof = scene_write("pprof", "");

    for (uint8_t way = 0; way < 32; way += way < 8 ? 1 : 4) {
        struct buffer text = {0};

        buffer_printf(&text, MARKED "\n%s", texts[way % COUNT_OF(texts)]);
        REQUIRE(save(&text, way));
        sow_buffer(seeds, 2, &text);
        sow(seeds, 0xe0 | way, "\xf0\x9f\x94\xa5 1\n", 7);
    }
    sow_buffer(seeds, 2, &pprof);
}

const struct fuzz_target imports_target = {
    "imports",
    2 * KIB,
    {{run_text, sow_text, false}, {run_pprof, sow_pprof, true}, {run_file, sow_saved, false}}};
