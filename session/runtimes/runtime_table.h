/* All that we know about each runtime, for session/runtimes/runtimes.c and
 * session/runtimes/launch_flags.c.
 *
 * A "list" is shell patterns with a space between each two, or NULL for none. Each array ends at
 * its first zeroed entry. */
#ifndef SESSION_RUNTIMES_RUNTIME_TABLE_H
#define SESSION_RUNTIMES_RUNTIME_TABLE_H

#include "session/runtimes/runtimes.h"

/* What a process's options have turned on. */
enum runtime_flag {
    FLAG_MAP = 1 << 0,
    FLAG_DUMP = 1 << 1,
    FLAG_STACKS = 1 << 2,   /* every frame can be walked and told apart */
    FLAG_LOG = 1 << 3,      /* a log of its own */
    FLAG_ATTACH = 1 << 4,   /* it may be asked to listen */
    FLAG_LISTENS = 1 << 5,  /* it listens from the start */
    FLAG_CACHE = 1 << 6,    /* it keeps compiled code */
    FLAG_JIT = 1 << 7,      /* it makes machine code */
    FLAG_JIT_ROOM = 1 << 8, /* it has memory for that */
    FLAG_UNSURE = 1 << 9,   /* it may have options that we cannot see */
    FLAG_SETTING = 1 << 10, /* one of its `settings` asks for a map or a jitdump, and is heeded */
    FLAG_SWITCH = 1 << 11,  /* this and the bits above: a variable has not turned it off */
};

struct runtime_option {
    const char *words; /* a list; a comma in a pattern stands between two words */
    unsigned sets;
    unsigned clears;
};

/* How a launch passes something on. */
enum runtime_way {
    WAY_NONE,
    WAY_VARIABLE,
    WAY_SETTING,            /* as a variable of its own, for any command, unless that is set */
    WAY_WORDS,              /* right after the name of one of the runtime's own commands */
    WAY_WORDS_IF_READ_ONLY, /* the same, where the working folder cannot be written */
};

/* Something that a process must be started with. */
struct runtime_need {
    const char *text;
    unsigned flags;   /* any of these meets it */
    bool for_file;    /* a perf map or a jitdump proves that it is met */
    bool launch_only; /* it only makes a launch smoother, and is never said to be lacking */
    enum runtime_way way;
};

struct runtime_litter {
    const char *name; /* a pattern, in which # stands for the pid */
    bool in_working;  /* and not in /tmp */
    unsigned wanted;  /* the user asked for it by any of these flags */
};

#define RUNTIME_MAX_LITTER 2

struct runtime_row {
    struct runtime runtime; /* first, so that each leads to the other */
    const char *files;      /* list: the base names of the code that gives it away */
    const char *commands;   /* list: the base names of the commands that start it */

    /* How to find the program in a command line. The runtime's options end there. */
    const char *programs;    /* list: what it looks like */
    const char *valued;      /* list: options that take the next word */
    const char *inline_code; /* list: options whose value stands in for a program */
    const char *extensions;  /* list: what to take off its name */

    const char *variables_before; /* names of variables whose options the command line overrides */
    const char *variables_after;  /* and of those that override it */
    const char *settings;         /* and of those that are each one option, read as NAME=value */
    struct runtime_option options[7];
    /* The variable that turns it off, or NULL. That clears the flags of the need that names it. */
    const char *(*off_switch)(struct buffer *environment);

    struct runtime_need needs[6];
    const char *without_file;   /* what a profile is like if a need `for_file` is not met */
    const char *without_others; /* and if another one is not */
    const char *if_silent;      /* the hint if all are met and there is still no file; or NULL */

    const char *variable; /* that a launch extends */
    struct runtime_litter litter[RUNTIME_MAX_LITTER];

    unsigned defaults;    /* the flags that it has with no options */
    bool for_any_command; /* `variable` is extended for commands that are not its own too */
    bool dotted;          /* a program without an extension is a class with its package */
};

/* The last row is that of native code. */
extern const struct runtime_row runtime_rows[];
extern const size_t runtime_row_count;

static inline const struct runtime_row *runtime_row(const struct runtime *runtime)
{
    return (const struct runtime_row *)(const void *)runtime;
}

/* The row whose `commands` has the base name of `word`, or NULL. */
const struct runtime_row *runtime_row_of_command(const char *word);

/* `flags` as the options in `text`, with spaces between them, leave them. `text` may be NULL. */
unsigned runtime_row_read(const struct runtime_row *row, const char *text, unsigned flags);

/* The same by the contents of `cmdline` and `environ`. */
unsigned runtime_row_read_all(const struct runtime_row *row, struct buffer *command,
                              struct buffer *environment, unsigned flags);

#endif
