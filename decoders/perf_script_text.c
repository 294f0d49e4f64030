/* Reads the output of `perf script`: for each sample a header, and then its frames, leaf first.
 *
 * A sample ends where the next begins, so blank lines may come and go. They count only where -F
 * has left a header with no field that is sure. */
#include "decoders/stack_text.h"

#include <stdio.h>

#include "decoders/jit_names.h"
#include "decoders/known_lines.h"
#include "decoders/perf_script_lines.h"

#define KERNEL_ADDRESSES UINT64_C(0xffff800000000000)

enum stage {
    STAGE_BETWEEN, /* no sample is under way */
    STAGE_WANTED,
    STAGE_UNWANTED, /* its frames are passed over */
};

struct perf_script {
    bool had_sure_header; /* then every header is sure */
    bool after_blank;

    /* The sample under way. */
    enum stage stage;
    struct import_sample sample;
    uint64_t line;
    bool sure;
    bool headless;
    bool has_period;
    bool frame_of_header; /* the stack is that one frame, which a call chain would replace */
    char thread_name[64];
    char event[QUERY_MAX_TEXT];
    char doubted[sizeof(((struct bad_lines *)0)->text)]; /* its header, if that is not sure */

    struct known_lines known;
    bool has_unit;
    bool weighs_periods;
    uint64_t first_period;
};

static unsigned score(struct excerpt line)
{
    struct perf_header header = perf_header_read(line);
    struct perf_frame frame;
    bool is_frame = perf_frame_read(line, &frame);

    /* A folded stack may begin like a header, as "Python 3.11: worker;main 12" does. */
    if (excerpt_find(header.rest, ";") && !excerpt_size(header.frame) && folded_text.score(line))
        return 0;
    if (header.has_time || (perf_header_is_sure(&header) && !excerpt_find(header.rest, ";")))
        return 8;
    if (is_frame && excerpt_size(frame.file))
        return 4;
    if (excerpt_begins(excerpt_trim(line), "0x"))
        return 0;
    /* A bare number in any other column is one of DTrace's counts. */
    if (is_frame && excerpt_begins(line, "\t"))
        return excerpt_size(frame.symbol) || excerpt_size(line) == PERF_ADDRESS_WIDTH ? 5 : 0;
    if (excerpt_size(header.frame))
        return excerpt_size(frame.symbol) || !is_frame ? 3 : 1;
    return is_frame && excerpt_is_indented(line) && excerpt_size(frame.symbol) ? 2 : 0;
}

static bool is_kernel(const struct perf_frame *frame)
{
    return frame->address >= KERNEL_ADDRESSES || excerpt_begins(frame->file, "[kernel") ||
           excerpt_begins(frame->file, "[guest.kernel") ||
           excerpt_begins(excerpt_base_name(frame->file), "vmlinux") ||
           excerpt_begins(frame->file, "/lib/modules/") ||
           excerpt_begins(frame->file, "/usr/lib/modules/");
}

/* Whether the code is in memory of the process's own. Any other address may be a file's offset. */
static bool is_anonymous(struct excerpt file)
{
    return !excerpt_size(file) || excerpt_is(file, "[unknown]") || excerpt_is(file, "unknown") ||
           excerpt_begins(file, "//anon") || excerpt_begins(file, "[anon") ||
           excerpt_begins(file, "/anon_hugepage") || excerpt_is(file, "/dev/zero") ||
           excerpt_is(file, "[heap]") || excerpt_begins(file, "[JIT]") ||
           (excerpt_begins(excerpt_base_name(file), "perf-") && excerpt_ends(file, ".map"));
}

static uint32_t add_site(struct import *import, const struct perf_frame *read)
{
    struct import_frame frame = {.name = read->symbol, .kind = FRAME_NATIVE};
    bool anonymous = is_anonymous(read->file);
    bool jitted = excerpt_ends(read->file, ".map") ||
                  excerpt_begins(excerpt_base_name(read->file), "jitted-");
    char raw[EVENT_MAX_NAME];
    struct jit_name tidy;

    if (!anonymous && !jitted && !excerpt_is(read->file, "inlined"))
        frame.module = read->file;
    if (is_kernel(read))
        frame.kind = FRAME_KERNEL;
    if (!excerpt_size(frame.name) || excerpt_is(frame.name, "[unknown]")) {
        frame.name = (struct excerpt){0};
        frame.address = anonymous && frame.kind != FRAME_KERNEL ? read->address : 0;
    } else if (jitted) {
        jit_names_any(excerpt_clean(frame.name, raw, sizeof raw), &tidy);
        frame = (struct import_frame){.name = excerpt_of(tidy.name),
                                      .kind = tidy.kind,
                                      .file = excerpt_of(tidy.file),
                                      .first_line = tidy.line};
    }
    return import_add_site(import, &frame);
}

/* Only the clocks' periods are time. Without a period, a sample is all that can be counted. */
static void set_unit(struct perf_script *perf, struct import *import)
{
    struct excerpt event = excerpt_of(perf->event);
    bool is_time = excerpt_begins(event, "cpu-clock") || excerpt_begins(event, "task-clock");
    char name[2 * QUERY_MAX_TEXT];

    perf->has_unit = true;
    if (!*perf->event)
        buffer_append_text(&import->warnings, "it does not name its event; if perf recorded "
                                              "several, add event to -F to keep them apart\n");
    perf->first_period = perf->sample.weight;
    perf->weighs_periods = perf->has_period && (is_time || import->periods);
    if (!perf->weighs_periods)
        (void)snprintf(name, sizeof name, "samples%s%s", *perf->event ? " of " : "", perf->event);
    else if (is_time)
        return;
    else
        (void)snprintf(name, sizeof name, "%s", *perf->event ? perf->event : "events");
    import->counted = counted_make(name, "count");
}

static bool offer(struct import *import, struct excerpt event)
{
    return import_offer(import, excerpt_size(event) ? event : excerpt_of("samples"));
}

/* A header that is not sure is known to be one only by the frames after it. */
static void end_sample(struct perf_script *perf, struct import *import, bool believed)
{
    if (perf->stage == STAGE_WANTED && !perf->sure && !(believed && import->depth)) {
        bad_lines_add(&import->bad_lines, perf->line, excerpt_of(perf->doubted));
    } else if (perf->stage == STAGE_WANTED &&
               (perf->sure || offer(import, excerpt_of(perf->event)))) {
        if (!perf->has_unit)
            set_unit(perf, import);
        import->uneven |=
            !perf->weighs_periods && perf->has_period && perf->sample.weight != perf->first_period;
        if (perf->weighs_periods)
            perf->sample.samples = 1;
        else
            perf->sample.weight = 1;
        perf->sample.thread_name = excerpt_of(perf->thread_name);
        if ((perf->weighs_periods && !perf->has_period) || !import_emit(import, perf->sample))
            bad_lines_add(&import->bad_lines, perf->line, (struct excerpt){0});
    }
    import_drop_stack(import);
    perf->stage = STAGE_BETWEEN;
}

static uint32_t read_site(struct import *import, struct excerpt text)
{
    struct perf_frame frame;

    return perf_frame_read(text, &frame) ? add_site(import, &frame) : 0;
}

static void begin_sample(struct perf_script *perf, struct import *import,
                         const struct perf_header *header, struct excerpt line)
{
    bool sure = perf_header_is_sure(header);
    bool headless = !sure && !header->has_ids && !header->has_period &&
                    !excerpt_size(header->event) && !excerpt_size(header->sample.thread_name);

    /* Frames before the first header are the end of a sample whose beginning was cut off. */
    end_sample(perf, import, !sure && (headless || !perf->headless));
    perf->had_sure_header |= sure;
    perf->stage = !sure || offer(import, header->event) ? STAGE_WANTED : STAGE_UNWANTED;
    if (perf->stage == STAGE_UNWANTED)
        return;

    perf->sample = header->sample;
    perf->line = import->line;
    perf->sure = sure;
    perf->headless = headless;
    perf->has_period = header->has_period;
    excerpt_clean(header->sample.thread_name, perf->thread_name, sizeof perf->thread_name);
    if (!sure || !perf->has_unit)
        excerpt_clean(header->event, perf->event, sizeof perf->event);
    if (!sure)
        excerpt_clean(line, perf->doubted, sizeof perf->doubted);

    perf->frame_of_header = excerpt_size(header->frame) > 0;
    if (perf->frame_of_header)
        import_push(import, import_find_site(import, header->frame, read_site));
}

static bool take_frame(struct perf_script *perf, struct import *import, struct excerpt line,
                       struct known_line *known)
{
    if (!perf->had_sure_header &&
        (perf->stage == STAGE_BETWEEN || (perf->after_blank && perf->headless)))
        begin_sample(perf, import, &(struct perf_header){0}, line);
    if (perf->stage == STAGE_BETWEEN) {
        perf->stage = STAGE_UNWANTED;
        return false;
    }
    if (perf->frame_of_header)
        import_drop_stack(import);
    perf->frame_of_header = false;
    if (perf->stage != STAGE_WANTED)
        return true;

    uint32_t site = known ? known->site : read_site(import, line);
    import_push(import, site);
    known_lines_follow(&perf->known, known ? known : known_lines_add(&perf->known, line, site));
    return true;
}

/* What -F can add below a frame or a sample: a source line, registers, an instruction, source. */
static bool take_detail(const struct perf_script *perf, struct import *import, struct excerpt line)
{
    struct excerpt text = excerpt_trim(line);
    uint64_t number;

    if (excerpt_begins(text, "ABI:") || excerpt_begins(text, "insn:") ||
        excerpt_begins(text, "ilen:") || excerpt_begins(text, "|"))
        return true;
    if (text.at - line.at != 2 || perf->stage == STAGE_BETWEEN)
        return false;
    if (excerpt_ends(text, " (inlined)"))
        text.end -= strlen(" (inlined)");

    const char *colon = memrchr(text.at, ':', excerpt_size(text));
    if (!colon || !excerpt_read_decimal((struct excerpt){colon + 1, text.end}, &number))
        return excerpt_ends(text, "]") || excerpt_without_offset(text).end != text.end;
    if (import->depth && !import->truncated)
        import->stack[import->depth - 1] =
            import_add_line(import, import->stack[import->depth - 1],
                            (struct excerpt){text.at, colon}, (uint32_t)MIN(number, UINT32_MAX));
    return true;
}

/* What --show-task-events and its like add. Only a loss matters to a profile. */
static bool take_side_record(struct perf_script *perf, struct import *import, struct excerpt text)
{
    uint64_t lost;

    if (!excerpt_begins(text, "PERF_RECORD_"))
        return false;
    if (excerpt_begins(text, "PERF_RECORD_LOST") &&
        excerpt_read_decimal(excerpt_take_last_word(&text), &lost))
        import->losses.count[LOSS_RECORDS] += MIN(lost, UINT32_MAX);
    end_sample(perf, import, true);
    return true;
}

/* A command may be named dd or cc, so a frame that has lost its tab must look like nothing else. */
static bool is_frame_without_tab(const struct perf_script *perf, const struct perf_header *header,
                                 struct excerpt line)
{
    struct perf_frame frame;

    if (!perf_frame_read(line, &frame))
        return false;
    if (perf->had_sure_header)
        return excerpt_is_indented(line) || excerpt_size(frame.file);

    /* Only its indentation tells it from the one frame of a sample that has no header. */
    struct excerpt rest = line;
    struct excerpt address = excerpt_take_word(&rest);
    if (excerpt_size(header->frame))
        return header->frame.at == address.at && address.end - line.at > PERF_ADDRESS_WIDTH;
    return excerpt_is_indented(line) && excerpt_size(frame.symbol) && !header->has_period;
}

static bool take_line(struct perf_script *perf, struct import *import, struct excerpt line)
{
    struct known_line *known = known_lines_find(&perf->known, line);
    struct perf_frame frame;

    if (known || (*line.at == '\t' && perf_frame_read(line, &frame)))
        return take_frame(perf, import, line, known);
    perf->known.last = NULL;

    struct perf_header header = perf_header_read(line);
    if (take_side_record(perf, import, excerpt_trim(header.has_time ? header.rest : line)))
        return true;
    if (!perf_header_is_sure(&header)) {
        if (take_detail(perf, import, line))
            return true;
        if (is_frame_without_tab(perf, &header, line))
            return take_frame(perf, import, line, NULL);
    }
    if (perf_header_is_sure(&header) || (!perf->had_sure_header && *line.at != '\t')) {
        begin_sample(perf, import, &header, line);
        return true;
    }

    /* If it was a header, its frames must not be added to the last sample. If it was a frame, its
     * callee must not seem to have another caller. */
    if (perf->after_blank && import->depth) {
        end_sample(perf, import, true);
        perf->stage = STAGE_UNWANTED;
    } else if (*line.at == '\t' && perf->stage == STAGE_WANTED) {
        import_push(import, 0);
    }
    return false;
}

static bool read_line(void *state, struct import *import, struct excerpt line)
{
    struct perf_script *perf = state;
    bool read = line.at == line.end || take_line(perf, import, line);

    perf->after_blank = line.at == line.end;
    if (perf->after_blank)
        perf->known.last = NULL;
    return read;
}

static size_t skim(void *state, struct import *import, struct excerpt *text)
{
    return known_lines_skim(&((struct perf_script *)state)->known, import, text);
}

static void finish(void *state, struct import *import)
{
    struct perf_script *perf = state;

    end_sample(perf, import, true);
    known_lines_free(&perf->known);
}

const struct stack_text perf_script_text = {
    "perf script", score, sizeof(struct perf_script), read_line, finish, skim, NULL};
