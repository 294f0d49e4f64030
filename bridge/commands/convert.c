/* flametap convert: a saved file to a profile, by the same path as a live recording. */
#include "bridge/commands/commands.h"

#include "bridge/commands/output.h"
#include "bridge/input/input.h"
#include "core/log.h"

#define TICKET 1

struct conversion {
    struct settings *settings;
    struct input input;
    struct output output;
    struct hub *hub;
    struct answer *answer;
    bool asks_at_end;
};

static void keep_answer(void *context, struct answer *answer)
{
    ((struct conversion *)context)->answer = answer;
}

/* Hands over the query of the settings. */
static void submit(struct conversion *conversion, enum command_type type, int64_t now)
{
    struct command command = {.type = type, .ticket = TICKET, .query = conversion->settings->query};

    conversion->settings->query = (struct query){0};
    hub_submit(conversion->hub, &command, now);
}

static void begin(void *context, enum kind recorded)
{
    struct conversion *conversion = context;
    struct query *query = &conversion->settings->query;

    if (query->kind == KIND_DEFAULT && !query_names_transactions(query))
        query->kind = recorded;
    if (!conversion->asks_at_end)
        submit(conversion, COMMAND_RECORD, INPUT_AFTERWARDS);
}

/* A wait is one sample however long it lasts, and some time has no sample at all. */
static bool samples_tell_time(const struct profile *profile)
{
    for (size_t i = 0; i < profile_row_count(profile); i++) {
        const struct profile_stack *stack = profile_stack(profile, profile_row(profile, i)->stack);

        for (uint32_t j = 0; j < stack->depth; j++) {
            enum frame_kind kind = profile_frame(profile, stack->frames[j])->kind;

            if (frame_kind_is_state(kind) || kind == FRAME_AWAIT ||
                (kind == FRAME_MARKER && !profile_row(profile, i)->weight.samples))
                return false;
        }
    }
    return true;
}

static int64_t choose_period(const struct conversion *conversion)
{
    const struct profile *profile = conversion->answer->profile;

    if (conversion->settings->period || counted_is_set(&profile->counted) ||
        samples_tell_time(profile))
        return conversion->settings->period;
    return conversion->input.period;
}

static bool convert(struct conversion *conversion, struct error *error)
{
    struct settings *settings = conversion->settings;
    struct input *input = &conversion->input;

    /* Unless they are to be saved or picked from, samples are folded away as they are read. */
    conversion->asks_at_end = output_needs_history(&settings->query) || settings->query.pids.size;
    settings->query.alone = true;

    bool picks_threads = settings->query.threads.size > 0;
    bool keeps = conversion->asks_at_end || settings->query.with_history;
    input->only_sums = !keeps && !query_names_transactions(&settings->query) &&
                       !settings->query.tags.size && !settings->query.linked;
    conversion->hub = hub_create(keeps ? INPUT_KEEP_ALL : (struct hub_limits){0, 0},
                                 (struct outlet){.deliver = keep_answer, .context = conversion});
    if (!conversion->hub)
        return error_no_memory(error);
    if (!input_read(input, conversion->hub, begin, conversion, error))
        return false;

    submit(conversion, conversion->asks_at_end ? COMMAND_PROFILE : COMMAND_STOP, input->end);
    while (!conversion->answer && hub_step(conversion->hub, INPUT_AFTERWARDS))
        continue;
    if (conversion->answer && conversion->answer->failure)
        return output_explain(conversion->answer, input->name, error);
    if (!conversion->answer || !conversion->answer->profile)
        return error_no_memory(error);
    if (picks_threads && !profile_row_count(conversion->answer->profile))
        log_warning("nothing that was asked for ran on the threads of --thread");
    settings->options.period = choose_period(conversion);
    settings->options.source = input->title;
    return output_write(&conversion->output, conversion->answer->profile, settings->format,
                        &settings->options, error);
}

int convert_main(struct settings *settings)
{
    struct conversion conversion = {.settings = settings};
    struct error error = {0};

    if (!settings->operand) {
        error_set(&error, ERROR_INVALID, "give the file to convert, or - for standard input");
        return command_misused(&error);
    }
    if (!input_open(&conversion.input, settings, &error))
        return command_fail(&error);

    bool done = output_open(&conversion.output, settings->output, conversion.input.fd, &error) &&
                convert(&conversion, &error);
    output_close(&conversion.output);
    answer_destroy(conversion.answer);
    hub_destroy(conversion.hub);
    input_close(&conversion.input);
    return done ? 0 : command_fail(&error);
}
