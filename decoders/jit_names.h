/* Turns the names in each runtime's perf map or jitdump into the names of frames. All the tiers of
 * one function get the same name and kind. `raw` is clean text. */
#ifndef DECODERS_JIT_NAMES_H
#define DECODERS_JIT_NAMES_H

#include "core/event.h"

struct jit_name {
    char name[EVENT_MAX_NAME]; /* never empty */
    char file[EVENT_MAX_NAME]; /* where the function begins, or "" */
    uint32_t line;             /* or 0 */
    enum frame_kind kind;
};

/* Each fills in all of `name`. */
void jit_names_plain(const char *raw, struct jit_name *name); /* as it is written */
void jit_names_node(const char *raw, struct jit_name *name);
void jit_names_jvm(const char *raw, struct jit_name *name);
void jit_names_python(const char *raw, struct jit_name *name);
void jit_names_php(const char *raw, struct jit_name *name);
void jit_names_erlang(const char *raw, struct jit_name *name);
void jit_names_hhvm(const char *raw, struct jit_name *name);
void jit_names_dotnet(const char *raw, struct jit_name *name);

/* For a saved file, whose runtime is not known. A name that does not give it away stays as it is.
 */
void jit_names_any(const char *raw, struct jit_name *name);

/* Whether a function in a runtime's ELF files is its interpreter, or just native. */
enum frame_kind jit_names_plain_kind(const char *symbol);
enum frame_kind jit_names_node_kind(const char *symbol);
enum frame_kind jit_names_python_kind(const char *symbol);
enum frame_kind jit_names_php_kind(const char *symbol);
enum frame_kind jit_names_erlang_kind(const char *symbol);
enum frame_kind jit_names_hhvm_kind(const char *symbol);

/* Whether a function of CPython's only runs bytecode or passes a call on. */
bool jit_names_python_is_plumbing(const char *symbol);

#endif
