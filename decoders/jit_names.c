/* Turns the names in each runtime's perf map or jitdump into the names of frames. */
#include "decoders/jit_names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/text.h"
#include "core/util.h"
#include "decoders/dotnet_names.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

static void begin(struct jit_name *name, enum frame_kind kind)
{
    name->name[0] = name->file[0] = '\0';
    name->line = 0;
    name->kind = kind;
}

static void add_span(struct jit_name *name, const char *start, const char *end)
{
    size_t length = strlen(name->name);

    (void)text_clean(name->name + length, sizeof name->name - length, start, (size_t)(end - start));
}

static void add(struct jit_name *name, const char *text)
{
    add_span(name, text, text + strlen(text));
}

static void set(struct jit_name *name, enum frame_kind kind, const char *start, const char *end)
{
    begin(name, kind);
    add_span(name, start, end);
    if (!name->name[0])
        add(name, "anonymous");
}

static void set_file(struct jit_name *name, const char *start, const char *end)
{
    (void)text_clean(name->file, sizeof name->file, start, (size_t)(end - start));
}

/* Where `suffix` begins if `text` ends in it, and else the end of `text`. */
static const char *before_suffix(const char *text, const char *suffix)
{
    const char *end = text + strlen(text);
    size_t length = strlen(suffix);

    return (size_t)(end - text) >= length && strcmp(end - length, suffix) == 0 ? end - length : end;
}

/* Where `mark` stands if the span ends in it and a number, and else `end`. */
static const char *before_number(const char *start, const char *end, char mark)
{
    const char *at = end;

    while (at > start && strchr(DIGITS, at[-1]))
        at--;
    return at < end && at > start && at[-1] == mark ? at - 1 : end;
}

/* What follows the first of `prefixes`, up to a NULL, that `text` starts with; or NULL. */
static const char *after_any(const char *text, const char *const *prefixes)
{
    const char *rest = NULL;

    while (*prefixes && !rest)
        rest = text_after(text, *prefixes++);
    return rest;
}

void jit_names_plain(const char *raw, struct jit_name *name)
{
    set(name, FRAME_MANAGED, raw, raw + strlen(raw));
}

enum frame_kind jit_names_plain_kind(const char *symbol)
{
    (void)symbol;
    return FRAME_NATIVE;
}

/* Both a function's name and a path may hold spaces, so a path is known by how it begins. */
static const char *find_script(const char *start, const char *end)
{
    static const char *const roots[] = {" /", " file:", " node:", " http:", " https:", NULL};
    const char *last = NULL;

    for (const char *at = start; at < end; at++) {
        if (*at == ' ' && after_any(at, roots))
            return at;
        last = *at == ' ' ? at : last;
    }
    return last;
}

/* "f /srv/app.js:12:3", where the name and the path may each be empty. */
static void tidy_javascript(const char *text, struct jit_name *name)
{
    const char *end = text + strlen(text);
    const char *column = before_number(text, end, ':');
    const char *line = before_number(text, column, ':');
    const char *script = find_script(text, line);
    char number[16] = "";

    if (!script ||
        (column == end && script + 1 < end && !memchr(script, '/', (size_t)(end - script)))) {
        set(name, FRAME_MANAGED, text, end);
        return;
    }
    set(name, FRAME_MANAGED, text, script);
    script++;
    set_file(name, text_after(script, "file://") ? text_after(script, "file://") : script, line);
    if (line < end) {
        name->line = (uint32_t)MIN(strtoull(line + 1, NULL, 10), UINT32_MAX);
        (void)snprintf(number, sizeof number, ":%u", name->line);
    }
    if (!name->file[0])
        return;
    add(name, " (");
    add(name, text_base_name(name->file));
    add(name, number);
    add(name, ")");
}

void jit_names_node(const char *raw, struct jit_name *name)
{
    static const char *const functions[] = {
        "JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Eval:", "Script:", NULL};
    static const char *const stubs[] = {"Stub:", "Handler:", "Callback:", "RegExp:", NULL};
    const char *rest;

    /* A builtin gets the name that it has in the ELF file, so that the two sources agree. */
    if ((rest = after_any(raw, functions))) {
        rest += *rest && strchr("~^+*", *rest);
        /* From V8 13 on, a quote marks code that is specialised for its context. */
        tidy_javascript(rest + (*rest == '\'' && strchr("+*", rest[-1])), name);
    } else if ((rest = text_after(raw, "Builtin:"))) {
        begin(name, FRAME_NATIVE);
        add(name, "Builtins_");
        add(name, rest);
        name->kind = jit_names_node_kind(name->name);
    } else if ((rest = text_after(raw, "BytecodeHandler:"))) {
        const char *width = rest + strcspn(rest, ".");

        begin(name, FRAME_INTERPRETED);
        add(name, "Builtins_");
        add_span(name, rest, width);
        add(name, *width ? width + 1 : "");
        add(name, "Handler");
    } else {
        jit_names_plain(raw, name);
        name->kind = after_any(raw, stubs) ? FRAME_NATIVE : FRAME_MANAGED;
    }
}

enum frame_kind jit_names_node_kind(const char *symbol)
{
    const char *builtin = text_after(symbol, "Builtins_");

    return builtin && (text_after(builtin, "InterpreterEnt") || *before_suffix(builtin, "Handler"))
               ? FRAME_INTERPRETED
               : FRAME_NATIVE;
}

/* The length of what makes a generated class's name differ between runs, if that starts at `at`:
 * the address in Main$$Lambda$1/0x00007f9a14000a08, and the count before it. */
static size_t measure_serial(const char *start, const char *at)
{
    static const char lambda[] = "$$Lambda";
    size_t back = sizeof lambda - 1;

    if (*at == '$' && (size_t)(at - start) >= back && text_after(at - back, lambda))
        return strspn(at + 1, DIGITS) ? 1 + strspn(at + 1, DIGITS) : 0;
    if (*at && strchr("/.+", *at) && text_after(at + 1, "0x"))
        return 3 + strspn(at + 3, HEX_DIGITS);
    return 0;
}

void jit_names_jvm(const char *raw, struct jit_name *name)
{
    const char *space = strchr(raw, ' ');
    const char *open = strchr(raw, '(');
    bool method = space && open && space < open && memchr(space, '.', (size_t)(open - space));

    if (!method) {
        /* An adapter may carry its signature's fingerprint, and a stub its number. */
        const char *end = open && open > raw ? open : raw + strlen(raw);

        set(name, strcmp(raw, "Interpreter") == 0 ? FRAME_INTERPRETED : FRAME_NATIVE, raw,
            end - (end > raw && end[-1] == ' '));
        return;
    }

    const char *kept = space + 1;
    begin(name, FRAME_MANAGED);
    for (const char *at = kept; at < open;) {
        size_t serial = measure_serial(raw, at);

        if (serial) {
            add_span(name, kept, at);
            kept = at + serial;
        }
        at += MAX(serial, 1);
    }
    add_span(name, kept, open);
    if (!name->name[0])
        jit_names_plain(raw, name);
}

/* "py::Cart.add:/srv/app.py". A path may hold a colon, and a qualified name does not. */
void jit_names_python(const char *raw, struct jit_name *name)
{
    const char *start = text_after(raw, "py::");

    if (!start) {
        jit_names_plain(raw, name);
        return;
    }

    const char *colon = start + strcspn(start, ":");
    set(name, FRAME_MANAGED, start, colon);
    if (*colon)
        set_file(name, colon + 1, colon + strlen(colon));
    if (!name->file[0])
        return;
    add(name, " (");
    add(name, text_base_name(name->file));
    add(name, ")");
}

/* From 3.14 on, each instruction may be a function of its own. */
enum frame_kind jit_names_python_kind(const char *symbol)
{
    static const char *const loops[] = {"_PyEval_EvalFrame", "_TAIL_CALL_", NULL};

    return after_any(symbol, loops) ? FRAME_INTERPRETED : FRAME_NATIVE;
}

/* By prefixes, since an optimising linker adds endings such as .cold and .lto_priv.0. */
bool jit_names_python_is_plumbing(const char *symbol)
{
    /* clang-format off */
    static const char *const starts[] = {
        /* The interpreter, and what leads to it from a file or from exec(). */
        "_PyEval", "PyEval_Eval", "_TAIL_CALL_", "py_trampoline_evaluator", "pymain_run_", "PyRun_",
        "_PyRun_", "pyrun_", "run_mod", "run_eval_code_obj", "builtin_exec", "builtin_eval",
        /* Calls. */
        "PyObject_Call", "_PyObject_Call", "_PyObject_FastCall", "_PyObject_MakeTpCall",
        "object_vacall", "cfunction_call", "type_call", "partial_call", "context_run",
        /* Special methods, and the operators that lead to them. */
        "slot_", "_Py_slot_", "wrap_", "wrapper_call", "wrapperdescr_", "call_method",
        "call_attribute", "call_unbound", "property_descr_", "PyObject_GetAttr", "PyObject_SetAttr",
        "_PyObject_GenericGetAttr", "_PyObject_GenericSetAttr", "PyObject_GenericGetAttr",
        "PyObject_GenericSetAttr", "PyObject_GetItem", "PyObject_SetItem", "PyObject_RichCompare",
        "do_richcompare", "PyNumber_", "binary_op", "binary_iop", "PyObject_GetIter",
        "PyObject_IsTrue", "PyObject_Str", "PyObject_Repr", "maybe_call_special",
        /* Generators and coroutines. */
        "gen_send", "gen_iternext", "gen_throw", "_gen_throw", "PyGen_am_send", "PyIter_",
        "task_step", "task_wakeup", NULL};
    /* clang-format on */

    return after_any(symbol, starts) || strstr(symbol, "Vectorcall") ||
           strstr(symbol, "vectorcall");
}

/* The code at the top level of a PHP file is named by the file's path. */
static void tidy_php_function(const char *start, const char *end, struct jit_name *name)
{
    set(name, FRAME_MANAGED, start, end);
    if (*start == '/') {
        set_file(name, start, end);
        name->name[0] = '\0';
        add(name, "{main} (");
        add(name, text_base_name(name->file));
        add(name, ")");
    }
}

void jit_names_php(const char *raw, struct jit_name *name)
{
    static const char *const stubs[] = {"JIT$$", "jit$$", "ESCAPE-", NULL};
    const char *end = raw + strlen(raw);
    const char *rest;

    if (text_after(raw, "ESCAPE-")) {
        set(name, FRAME_NATIVE, raw, raw + strlen("ESCAPE"));
    } else if (after_any(raw, stubs)) {
        set(name, FRAME_NATIVE, raw, before_number(raw, end, '_'));
    } else if ((rest = text_after(raw, "JIT$"))) {
        tidy_php_function(rest, end, name);
    } else if (text_after(raw, "TRACE-") && (rest = strchr(raw, '$'))) {
        tidy_php_function(rest + 1, before_number(rest + 1, end, '$'), name);
    } else {
        jit_names_plain(raw, name);
    }
}

enum frame_kind jit_names_php_kind(const char *symbol)
{
    return strcmp(symbol, "execute_ex") == 0 ||
                   (text_after(symbol, "ZEND_") && strstr(symbol, "_HANDLER"))
               ? FRAME_INTERPRETED
               : FRAME_NATIVE;
}

void jit_names_erlang(const char *raw, struct jit_name *name)
{
    const char *start = raw + (*raw == '$');
    const char *end = before_suffix(start, "-CodeInfoPrologue");

    set(name, before_number(start, end, '/') < end ? FRAME_MANAGED : FRAME_NATIVE, start, end);
}

enum frame_kind jit_names_erlang_kind(const char *symbol)
{
    return strcmp(symbol, "process_main") == 0 ? FRAME_INTERPRETED : FRAME_NATIVE;
}

/* "PHP::/srv/a.php::Cart::add$prologue", with or without the path. */
void jit_names_hhvm(const char *raw, struct jit_name *name)
{
    const char *start = text_after(raw, "PHP::");

    if (!start) {
        set(name, jit_names_hhvm_kind(raw), raw, raw + strlen(raw));
        return;
    }

    const char *colons = strstr(start, "::");
    bool has_path = colons && strcspn(start, "/.") < (size_t)(colons - start);
    const char *function = has_path ? colons + 2 : start;

    set(name, FRAME_MANAGED, function, before_suffix(function, "$prologue"));
    if (has_path)
        set_file(name, start, colons);
}

enum frame_kind jit_names_hhvm_kind(const char *symbol)
{
    static const char *const loops[] = {"HPHP::dispatch", "HPHP::iop", "HPHP::interpOne", NULL};

    return after_any(symbol, loops) ? FRAME_INTERPRETED : FRAME_NATIVE;
}

/* "instance void [Shop] Shop.Cart::Add(int32)[OptimizedTier1]". The type follows the last
 * assembly that stands by itself; those within a signature have no space after them. */
void jit_names_dotnet(const char *raw, struct jit_name *name)
{
    const char *colons = strstr(raw, "::");
    const char *type = NULL;
    const char *open = colons ? strchr(colons, '(') : NULL;
    char type_name[EVENT_MAX_NAME];
    char method[EVENT_MAX_NAME];

    for (const char *at = raw; open && (at = strstr(at, "] ")) && at < colons; at++)
        type = at + 2;
    if (!type) {
        set(name, FRAME_NATIVE, raw, raw + strlen(raw));
        return;
    }
    (void)text_clean(type_name, sizeof type_name, type, (size_t)(colons - type));
    (void)text_clean(method, sizeof method, colons + 2, (size_t)(open - colons - 2));
    begin(name, FRAME_MANAGED);
    dotnet_names_tidy(name->name, sizeof name->name, type_name, method);
    if (!name->name[0])
        jit_names_plain(raw, name);
}

void jit_names_any(const char *raw, struct jit_name *name)
{
    static const char *const php[] = {"JIT$", "jit$$", "TRACE-", "ESCAPE-", NULL};

    if (text_after(raw, "py::"))
        jit_names_python(raw, name);
    else if (text_after(raw, "PHP::") || text_after(raw, "HPHP::"))
        jit_names_hhvm(raw, name);
    else if (after_any(raw, php))
        jit_names_php(raw, name);
    else if (strstr(raw, "] ") && strstr(raw, "::") && *before_suffix(raw, "]"))
        jit_names_dotnet(raw, name);
    else
        jit_names_node(raw, name);
}
