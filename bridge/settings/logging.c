/* Sets the log up as the settings say. */
#include "bridge/settings/logging.h"

#include <fcntl.h>
#include <unistd.h>

#include "core/log.h"

/* Neither a target nor a client waits while these do. */
#define PATIENT (PROGRAM_CONVERT | PROGRAM_PS | PROGRAM_WATCH)

void logging_apply(const struct settings *settings, enum program program)
{
    struct log_options options = {.level = LEVEL_INFO,
                                  .json = settings->log_format &&
                                          strcmp(settings->log_format, "json") == 0,
                                  .patient = program & PATIENT};

    for (enum log_level level = LEVEL_DEBUG; settings->log_level && level <= LEVEL_ERROR; level++) {
        if (strcmp(settings->log_level, log_level_name(level)) == 0)
            options.level = level;
    }
    log_configure(options);
}

/* If standard error is closed, a target's socket could get its number, and with it our messages. */
static void fill_standard_error(void)
{
    int nothing = fcntl(STDERR_FILENO, F_GETFD) < 0 ? open("/dev/null", O_WRONLY) : -1;

    if (nothing >= 0 && nothing != STDERR_FILENO) {
        (void)dup2(nothing, STDERR_FILENO);
        (void)close(nothing);
    }
}

void logging_begin(const struct settings *settings, enum program program)
{
    fill_standard_error();
    logging_apply(settings, program);
}
