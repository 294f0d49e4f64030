/* How commands end in failure. */
#include "bridge/commands/commands.h"

#include <errno.h>

#include "core/log.h"

int command_fail(const struct error *error)
{
    log_error("%s", error->text);
    return STATUS_FAILURE;
}

int command_misused(const struct error *error)
{
    log_error("%s", error->text);
    return STATUS_USAGE;
}

int command_refuse(const struct error *error)
{
    return error->code == ERROR_INVALID ? command_misused(error) : command_fail(error);
}

bool command_flush(struct error *error)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return true;
    return error_set(error, errno == EPIPE ? ERROR_NONE : ERROR_FAILED,
                     "cannot write standard output: %s", strerror(errno));
}

int command_end_output(void)
{
    struct error error;

    return command_flush(&error) || !error.code ? 0 : command_fail(&error);
}
