/* flametap convert: a saved file to a profile, by the same path as a live recording. */
#include "bridge/commands.h"

#include "bridge/input.h"
#include "bridge/output.h"

#define TICKET 1

struct conversion {
    struct settings *settings;
    struct input input;
    struct output output;
    struct hub *hub;
    struct answer *answer;
};

static void keep_answer(void *context, struct answer *answer)
{
    ((struct conversion *)context)->answer = answer;
}

static void begin(void *context, enum kind recorded)
{
    struct conversion *conversion = context;
    struct query *query = &conversion->settings->query;
    struct command command = {.type = COMMAND_RECORD, .ticket = TICKET, .query = *query};

    if (command.query.kind == KIND_DEFAULT)
        command.query.kind = recorded;
    *query = (struct query){0};
    hub_submit(conversion->hub, &command, INPUT_AFTERWARDS);
}

static bool convert(struct conversion *conversion, struct error *error)
{
    const struct settings *settings = conversion->settings;
    struct input *input = &conversion->input;

    /* Unless they are to be saved, a trace's samples are folded away as they are read. */
    struct hub_limits limits =
        settings->query.with_history ? INPUT_KEEP_ALL : (struct hub_limits){0, 0};
    conversion->hub =
        hub_create(limits, (struct outlet){.deliver = keep_answer, .context = conversion});
    if (!conversion->hub)
        return error_no_memory(error);
    if (!input_read(input, conversion->hub, begin, conversion, error))
        return false;

    hub_submit(conversion->hub, &(struct command){.type = COMMAND_STOP, .ticket = TICKET},
               input->end);
    while (!conversion->answer && hub_step(conversion->hub, INPUT_AFTERWARDS))
        continue;
    if (!conversion->answer || !conversion->answer->profile)
        return error_no_memory(error);
    return output_write(
        &conversion->output, conversion->answer->profile, settings->format,
        &(struct format_options){.period = settings->period, .source = input->title}, error);
}

int convert_main(struct settings *settings)
{
    struct conversion conversion = {.settings = settings};
    struct error error = {0};

    if (!settings->operand) {
        error_set(&error, ERROR_INVALID, "give the file to convert, or - for standard input");
        return command_misused(&error);
    }
    if (!input_open(&conversion.input, settings->operand, &error))
        return command_fail(&error);

    bool done = output_open(&conversion.output, settings->output, conversion.input.fd, &error) &&
                convert(&conversion, &error);
    output_close(&conversion.output);
    answer_destroy(conversion.answer);
    hub_destroy(conversion.hub);
    input_close(&conversion.input);
    return done ? 0 : command_fail(&error);
}
