/* The runtimes that we know, a row each: how to recognise one, which flags it needs, and how its
 * names read. Any other program is "native", and may still write a perf map or a jitdump.
 * It does no I/O, and any thread may call. */
#ifndef SESSION_RUNTIMES_RUNTIMES_H
#define SESSION_RUNTIMES_RUNTIMES_H

#include "core/buffer.h"
#include "decoders/jit_names.h"

/* How the names of its compiled code reach us. */
enum channel {
    CHANNEL_FILES,     /* it writes a perf map or a jitdump, if at all, by itself */
    CHANNEL_ATTACH,    /* it writes a perf map when asked over its attach socket */
    CHANNEL_EVENTPIPE, /* it streams them */
};

struct runtime {
    const char *name; /* "Node", "JVM", ".NET", "native" */
    enum channel channel;
    /* Makes a frame's name of one in its map or jitdump. */
    void (*tidy)(const char *raw, struct jit_name *name);
    /* The kind of a function in its ELF files: FRAME_NATIVE or FRAME_INTERPRETED. */
    enum frame_kind (*native_kind)(const char *name);
    /* Whether such a function only passes calls on, and is folded into its caller. May be NULL. */
    bool (*is_plumbing)(const char *name);
    /* The bytes of stack that a sample copies at first; 0 where code may have no frame pointers. */
    unsigned stack_copy;
    /* Its compiled code is only trampolines, whose frames are a return address and one more word.
     */
    bool has_trampolines;
    bool has_own_stacks; /* its compiled code runs on stacks other than the thread's */
};

const struct runtime *runtime_native(void);

/* The runtime that a process runs if it maps the file at `path` as code, or NULL. */
const struct runtime *runtime_of_file(const char *path);

/* The name of the program that a command line (the contents of `cmdline`) runs, where the runtime
 * is only its host: Shop for `dotnet Shop.dll`, app for `node app.js`. False if there is none. */
bool runtime_find_program(struct buffer *command, char *name, size_t size);

/* Which of its flags a process was given, by the contents of its `cmdline` and `environ`. */
unsigned runtime_read_flags(const struct runtime *runtime, struct buffer *command,
                            struct buffer *environment);

/* Appends exactly what the process lacks for whole, named stacks, as a user would type it, or
 * nothing. `has_file` says that its perf map or jitdump has been found. */
void runtime_write_lacks(const struct runtime *runtime, unsigned flags, bool has_file,
                         struct buffer *out);

/* The same as one sentence that says what is missing from its profile and what to do. */
void runtime_write_hint(const struct runtime *runtime, unsigned flags, bool has_file,
                        struct buffer *out);

#endif
