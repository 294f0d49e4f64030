/* Asks a hub, and checks its answers. */
#include "tests/fuzz/survey.h"

#include <jansson.h>

#include "bridge/input/input.h"
#include "core/coarsen.h"
#include "proto/recording.h"

#define MAX_STEPS 100000

static void keep(void *context, struct answer *answer)
{
    struct survey *survey = context;

    check_answer(answer);
    answer_destroy(survey->answer);
    survey->answer = answer;
}

void survey_open(struct survey *survey, struct hub_limits limits)
{
    *survey = (struct survey){hub_create(limits, (struct outlet){keep, NULL, survey}), NULL, 0};
    REQUIRE(survey->hub);
}

void survey_close(struct survey *survey)
{
    hub_destroy(survey->hub);
    answer_destroy(survey->answer);
}

void survey_settle(struct survey *survey, int64_t now)
{
    for (int steps = 0; hub_step(survey->hub, now); steps++)
        REQUIRE(steps < MAX_STEPS);
}

const struct answer *survey_ask(struct survey *survey, struct command command, int64_t now)
{
    answer_destroy(survey->answer);
    survey->answer = NULL;
    command.ticket = ++survey->ticket;
    hub_submit(survey->hub, &command, now);
    survey_settle(survey, now);
    return survey->answer;
}

static bool is_absent_or_clean(const char *text)
{
    return !text || is_clean(text);
}

static void check_tags(const struct tag *tags, size_t count)
{
    for (size_t i = 0; i < count; i++)
        REQUIRE(is_clean(tags[i].key) && is_clean(tags[i].value));
}

static void check_profile(const struct profile *profile)
{
    size_t frames = BUFFER_COUNT(&profile->frames, struct frame);
    size_t threads = BUFFER_COUNT(&profile->threads, struct profile_thread);

    for (uint32_t i = 0; i < frames; i++) {
        const struct frame *frame = profile_frame(profile, i);

        REQUIRE(frame->name[0] && is_clean(frame->name) && is_clean(frame->module));
        REQUIRE(frame->kind < FRAME_KIND_COUNT && is_absent_or_clean(frame->place.file));
    }
    for (uint32_t i = 0; i < threads; i++)
        REQUIRE(is_clean(profile_thread(profile, i)->name));
    for (size_t i = 0; i < profile_row_count(profile); i++) {
        const struct profile_row *row = profile_row(profile, i);

        REQUIRE(row->stack < BUFFER_COUNT(&profile->stacks, struct profile_stack));
        REQUIRE(row->thread < threads && row->weight.time >= 0);
        REQUIRE(profile_stack(profile, row->stack)->depth > 0);
        for (uint32_t j = 0; j < profile_stack(profile, row->stack)->depth; j++)
            REQUIRE(profile_stack(profile, row->stack)->frames[j] < frames);
    }
    REQUIRE(profile->start <= profile->end);
    REQUIRE(profile->coverage.sampled >= 0 && profile->coverage.sampled <= profile->coverage.time);
}

void check_answer(const struct answer *answer)
{
    REQUIRE(is_absent_or_clean(answer->message) && (!answer->failure || answer->message));
    if (answer->profile)
        check_profile(answer->profile);
    for (size_t i = 0; i < BUFFER_COUNT(&answer->transactions, struct transaction_info); i++) {
        const struct transaction_info *info =
            &BUFFER_ITEMS(&answer->transactions, struct transaction_info)[i];

        REQUIRE(is_clean(info->name) && is_clean(info->status) && info->duration >= 0);
        check_tags(info->tags, info->tag_count);
        for (size_t j = 0; j < info->slice_count; j++)
            REQUIRE(info->slices[j].duration >= 0);
        for (size_t j = 0; j < info->span_count; j++)
            REQUIRE(is_clean(info->spans[j].name) && info->spans[j].within <= info->span_count);
    }
    for (size_t i = 0; i < BUFFER_COUNT(&answer->targets, struct target_info); i++) {
        const struct target_info *info = &BUFFER_ITEMS(&answer->targets, struct target_info)[i];

        REQUIRE(is_clean(info->host) && is_clean(info->runtime) && is_clean(info->sampler));
        check_tags(info->labels, info->label_count);
    }
}

void check_json(const struct buffer *text)
{
    json_error_t error;
    json_t *root =
        json_loadb((const char *)text->data, text->size, JSON_DECODE_INT_AS_REAL, &error);

    if (!root)
        fuzz_fail(error.text, __FILE__, __LINE__);
    json_decref(root);
}

/* What we write, we read. */
static void check_recording(const struct buffer *file)
{
    struct recording recording = {0};
    struct recording_reader reader = {.recording = &recording, .limit = 256 * MIB};
    struct error error;

    if (!recording_read_file(&reader, file, &error))
        fuzz_fail(error.text, __FILE__, __LINE__);
    REQUIRE(!reader.skipped);
    recording_free(&recording);
}

static void check_format(const struct format *format, const struct profile *profile, uint8_t choice)
{
    struct format_options options = {.period = choice & 1 ? 10 * MILLISECOND : 0};
    struct buffer out = {0};
    struct buffer notes = {0};
    struct error error;

    if (!format_write(format, profile, &options, &out, &notes, &error))
        REQUIRE(is_explained(&error));
    else if (format->wants_history)
        check_recording(&out);
    else if (strcmp(format->content_type, "application/json") == 0)
        check_json(&out);
    else
        REQUIRE(format->binary || is_clean_lines(&out));
    REQUIRE(is_clean_lines(&notes));
    buffer_free(&out);
    buffer_free(&notes);
}

/* The plain format is the quickest, and gets most turns. */
static void ask_for_profile(struct survey *survey, struct query query, int64_t end, uint8_t choice)
{
    const struct format *format = format_at(choice >> 4);
    bool coarse = !format && choice >> 4 == 15;

    format = format ? format : format_default();
    format_prepare(format, &query);
    query.lines = choice & 1;
    query.max_stacks = coarse ? 2 : 0;

    const struct answer *answer =
        survey_ask(survey, (struct command){.type = COMMAND_PROFILE, .query = query}, end);
    if (!answer || !answer->profile)
        return;

    struct weight total = profile_total(answer->profile);
    coarsen(answer->profile);
    REQUIRE(total.time >= 0 && profile_total(answer->profile).time == total.time);
    check_format(format, answer->profile, choice);
}

/* Most inputs have no events of these kinds, so only one choice in four asks. */
static void ask_for_other_kinds(struct survey *survey, struct query query, int64_t end,
                                uint8_t choice)
{
    for (query.kind = KIND_ALLOC; choice % 4 == 3 && query.kind < KIND_COUNT; query.kind++)
        ask_for_profile(survey, query, end, choice);
}

void survey_all(struct survey *survey, int64_t end, uint8_t choice)
{
    struct query query = {.kind = choice & 2 ? KIND_CPU : KIND_WALL, .alone = true};
    struct command list = {.type = COMMAND_TRANSACTIONS, .query.in_order = true};

    REQUIRE(survey_ask(survey, (struct command){.type = COMMAND_TARGETS}, end));
    ask_for_profile(survey, query, end, choice);
    ask_for_other_kinds(survey, query, end, choice);

    const struct answer *answer = survey_ask(survey, list, end);
    if (!answer || !answer->transactions.size)
        return;

    const struct transaction_info *first =
        BUFFER_ITEMS(&answer->transactions, struct transaction_info);
    if (first->span_count % 2)
        memcpy(query.span_id, first->spans[first->span_count / 2].span_id, sizeof query.span_id);
    else if (first->slice_count % 2)
        memcpy(query.trace_id, first->trace_id, sizeof query.trace_id);
    query.min_duration = !query_has_id(&query);
    ask_for_profile(survey, query, end, choice);
    ask_for_other_kinds(survey, query, end, choice);
}

static void begin_sum(void *context, enum kind kind)
{
    struct survey *survey = context;
    struct command record = {.type = COMMAND_RECORD, .query = {.kind = kind, .alone = true}};

    (void)survey_ask(survey, record, INPUT_AFTERWARDS);
}

void survey_sum(struct cursor file)
{
    struct settings settings = {.operand = file_of(file)};
    struct survey survey;
    struct input input;
    struct error error;

    survey_open(&survey, (struct hub_limits){0, 0});
    REQUIRE(input_open(&input, &settings, &error));
    input.only_sums = true;
    if (input_read(&input, survey.hub, begin_sum, &survey, &error)) {
        hub_submit(survey.hub, &(struct command){.type = COMMAND_STOP, .ticket = survey.ticket},
                   input.end);
        survey_settle(&survey, INPUT_AFTERWARDS);
        REQUIRE(survey.answer != NULL);
    } else {
        REQUIRE(is_explained(&error));
    }
    input_close(&input);
    survey_close(&survey);
}

void survey_file(struct cursor file, uint8_t choice)
{
    struct settings settings = {.operand = file_of(file)};
    struct survey survey;
    struct input input;
    struct error error;

    survey_open(&survey, INPUT_KEEP_ALL);
    REQUIRE(input_open(&input, &settings, &error));
    if (input_read(&input, survey.hub, NULL, NULL, &error))
        survey_all(&survey, input.end, choice);
    else
        REQUIRE(is_explained(&error));
    input_close(&input);
    survey_close(&survey);
}
