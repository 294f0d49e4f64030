/* The table of text formats, and the reading of any of them. */
#include "decoders/stack_text.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/heap.h"

#define LINES_JUDGED 2000

/* The first wins a tie. */
static const struct stack_text *const formats[] = {&perf_script_text, &dtrace_text, &folded_text};

struct judgement {
    unsigned scores[COUNT_OF(formats)];
    unsigned lines;
    struct bad_lines *bad;
};

struct stack_reader {
    const struct stack_text *format;
    struct import *import;
    struct lines lines;
    uint64_t doubted_comments;
    uint64_t first_doubted; /* its line */
    max_align_t state[];
};

static void judge(void *context, uint64_t number, struct excerpt line)
{
    struct judgement *judgement = context;
    unsigned sum = 0;

    if (judgement->lines == LINES_JUDGED || line.at == line.end)
        return;
    judgement->lines++;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        unsigned score = formats[i]->score(line);

        judgement->scores[i] += score;
        sum += score;
    }
    if (!sum)
        bad_lines_add(judgement->bad, number, line);
}

const struct stack_text *stack_text_find(const uint8_t *bytes, size_t size, struct bad_lines *bad)
{
    struct judgement judgement = {.bad = bad};
    struct lines lines = {.take = judge, .context = &judgement, .bad = bad};
    size_t best = 0;

    lines_feed(&lines, bytes, size);
    lines_finish(&lines, true);
    for (size_t i = 1; i < COUNT_OF(formats); i++)
        best = judgement.scores[i] > judgement.scores[best] ? i : best;
    return judgement.scores[best] >= MAX(judgement.lines, 1) ? formats[best] : NULL;
}

static void read_line(void *context, uint64_t number, struct excerpt line)
{
    struct stack_reader *reader = context;

    reader->import->line = number;
    if (!reader->format->read(reader->state, reader->import, line))
        bad_lines_add(&reader->import->bad_lines, number, line);
}

static void note_comment(void *context, uint64_t number, struct excerpt line)
{
    struct stack_reader *reader = context;

    if (reader->format->doubts_comment(line) && !reader->doubted_comments++)
        reader->first_doubted = number;
}

static size_t skim(void *context, struct excerpt *text)
{
    struct stack_reader *reader = context;

    return reader->format->skim(reader->state, reader->import, text);
}

struct stack_reader *stack_reader_create(const struct stack_text *format, struct import *import)
{
    struct stack_reader *reader = heap_calloc(1, sizeof *reader + format->state_size);

    if (!reader)
        return NULL;
    reader->format = format;
    reader->import = import;
    reader->lines = (struct lines){.take = read_line,
                                   .skim = format->skim ? skim : NULL,
                                   .note_comment = format->doubts_comment ? note_comment : NULL,
                                   .context = reader,
                                   .bad = &import->bad_lines};
    return reader;
}

void stack_reader_feed(struct stack_reader *reader, const uint8_t *bytes, size_t size)
{
    lines_feed(&reader->lines, bytes, size);
}

void stack_reader_finish(struct stack_reader *reader, bool whole)
{
    lines_finish(&reader->lines, whole);
    reader->import->line = reader->lines.count;
    reader->format->finish(reader->state, reader->import);
    if (reader->doubted_comments)
        buffer_printf(&reader->import->warnings,
                      "comments that look like stacks are left out (%" PRIu64 ", from line %" PRIu64
                      " on); if their # begins a name, put a space before it\n",
                      reader->doubted_comments, reader->first_doubted);
    free(reader);
}
