/* Tidies .NET method names.
 *
 * The runtime writes a type as NAMESPACE.OUTER`N+INNER`M[ARGUMENTS], with the N + M arguments of
 * all levels in one list. The compiler names what it generates <ORIGIN>K__DETAIL, where ORIGIN is
 * the member that it came from, perhaps generated itself, and the letter K says what it is. */
#include "decoders/dotnet_names.h"

#include <stdbool.h>
#include <string.h>

#include "core/event.h"
#include "core/excerpt.h"
#include "core/text.h"
#include "core/util.h"

#define MAX_TYPE_NESTING 4 /* levels of type arguments that are spelled out */
#define MAX_ORIGIN_NESTING 8
#define MAX_ARITY 32

struct name {
    char text[EVENT_MAX_NAME + 4]; /* so that a character cut in half lies past the limit */
    size_t length;
};

/* <origin>rest */
struct generated {
    struct excerpt origin;
    struct excerpt rest;
};

static bool skip_prefix(struct excerpt *excerpt, const char *prefix)
{
    if (!excerpt_begins(*excerpt, prefix))
        return false;
    excerpt->at += strlen(prefix);
    return true;
}

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/* The first `wanted` that is neither escaped nor within brackets, or the end. */
static const char *find(struct excerpt excerpt, char wanted)
{
    static const bool structural[256] = {['<'] = 1, ['>'] = 1, ['['] = 1, [']'] = 1, ['\\'] = 1};
    size_t depth = 0;

    for (const char *at = excerpt.at; at < excerpt.end; at++) {
        if (*at != wanted && !structural[(unsigned char)*at])
            continue;
        if (*at == wanted && !depth)
            return at;
        if (*at == '<' || *at == '[')
            depth++;
        else if ((*at == '>' || *at == ']') && depth)
            depth--;
        else if (*at == '\\' && at + 1 < excerpt.end)
            at++;
    }
    return excerpt.end;
}

/* Takes what precedes the first `separator` off `excerpt`, and the separator too. */
static struct excerpt take(struct excerpt *excerpt, char separator)
{
    struct excerpt head = {excerpt->at, find(*excerpt, separator)};

    excerpt->at = head.end + (head.end < excerpt->end);
    return head;
}

/* What follows the last `separator` that has something after it. */
static struct excerpt last_part(struct excerpt excerpt, char separator)
{
    struct excerpt part = excerpt;

    while (excerpt_size(excerpt))
        part = take(&excerpt, separator);
    return part;
}

static bool split_generated(struct excerpt excerpt, struct generated *generated)
{
    if (!skip_prefix(&excerpt, "<") || find(excerpt, '>') == excerpt.end)
        return false;
    generated->origin = take(&excerpt, '>');
    generated->rest = excerpt;
    return true;
}

static void put(struct name *name, struct excerpt excerpt)
{
    size_t length = MIN(excerpt_size(excerpt), sizeof name->text - name->length);

    memcpy(name->text + name->length, excerpt.at, length);
    name->length += length;
}

static void put_text(struct name *name, const char *text)
{
    put(name, excerpt_of(text));
}

/* Begins the next dotted part, unless it is the first of a name or of a type argument. */
static void put_dot(struct name *name)
{
    if (name->length && !strchr("<. ", name->text[name->length - 1]))
        put_text(name, ".");
}

/* NOLINTBEGIN(misc-no-recursion): each call counts `nesting` down. */

/* `dot` is how the member spells a dot, which is a dash within the name of a type. */
static void put_member(struct name *name, struct excerpt member, char dot, unsigned nesting)
{
    struct generated generated;

    if (!nesting || !split_generated(member, &generated)) {
        /* This drops the interface of an explicit implementation, and the dot of ".ctor". */
        member = last_part(member, dot);
        if (excerpt_size(member))
            put_dot(name);
        put(name, member);
        return;
    }
    put_member(name, generated.origin, dot, nesting - 1);
    if (skip_prefix(&generated.rest, "b__")) {
        put_dot(name);
        put_text(name, "lambda");
        put(name, last_part(generated.rest, '_'));
    } else if (skip_prefix(&generated.rest, "g__") || skip_prefix(&generated.rest, "m__")) {
        put_dot(name);
        put(name, take(&generated.rest, '|'));
    }
}

static const char *keyword_of(struct excerpt type)
{
    static const char *const keywords[][2] = {
        {"Boolean", "bool"},    {"Byte", "byte"},     {"SByte", "sbyte"},   {"Char", "char"},
        {"Int16", "short"},     {"UInt16", "ushort"}, {"Int32", "int"},     {"UInt32", "uint"},
        {"Int64", "long"},      {"UInt64", "ulong"},  {"IntPtr", "nint"},   {"UIntPtr", "nuint"},
        {"Single", "float"},    {"Double", "double"}, {"String", "string"}, {"Object", "object"},
        {"Decimal", "decimal"},
    };

    if (!skip_prefix(&type, "System."))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        if (excerpt_is(type, keywords[i][0]))
            return keywords[i][1];
    }
    return NULL;
}

static struct excerpt take_argument(struct excerpt *arguments)
{
    struct excerpt argument = take(arguments, ',');

    if (skip_prefix(&argument, "[")) { /* [TYPE, ASSEMBLY] */
        argument = take(&argument, ']');
        argument = take(&argument, ',');
    }
    return argument;
}

static bool put_type(struct name *name, struct excerpt type, unsigned nesting, bool qualified);

/* Code shared by all reference types has __Canon for them; it reads as a type parameter. */
static void put_arguments(struct name *name, struct excerpt *arguments, unsigned arity,
                          unsigned nesting)
{
    for (unsigned i = 1; i <= arity; i++) {
        struct excerpt argument = take_argument(arguments);

        put_text(name, i == 1 ? "<" : ", ");
        if (nesting && excerpt_size(argument) && !excerpt_is(argument, "System.__Canon")) {
            put_type(name, argument, nesting - 1, false);
        } else {
            const char number[] = {(char)('0' + i / 10), (char)('0' + i % 10), '\0'};

            put_text(name, "T");
            put_text(name, arity == 1 ? "" : number + (i < 10));
        }
    }
    put_text(name, arity ? ">" : "");
}

/* Takes "`N" off the end of `level`. */
static unsigned take_arity(struct excerpt *level)
{
    struct excerpt digits = *level;
    unsigned arity = 0;

    *level = take(&digits, '`');
    for (; excerpt_size(digits) && is_digit(*digits.at); digits.at++)
        arity = MIN(arity * 10 + (unsigned)(*digits.at - '0'), MAX_ARITY);
    return arity;
}

/* The name in the source of a generated type that is no closure and no state machine. */
static struct excerpt source_name(struct generated type)
{
    const char *mark = memmem(type.rest.at, excerpt_size(type.rest), "__", 2);

    if (!mark)
        return type.origin;  /* <Module> */
    type.rest.at = mark + 2; /* <File>F3A9__Local, <>z__ReadOnlyArray */
    struct excerpt rest = type.rest;
    return skip_prefix(&rest, "AnonymousType") ? excerpt_of("AnonymousType") : type.rest;
}

/* Writes one level of a nested type, and says whether it is a state machine. */
static bool put_level(struct name *name, struct excerpt level, struct excerpt *arguments,
                      unsigned nesting)
{
    unsigned arity = take_arity(&level);
    struct generated generated;

    if (split_generated(level, &generated)) {
        struct excerpt rest = generated.rest;
        bool machine = skip_prefix(&rest, "d");

        if (machine || skip_prefix(&rest, "c")) {
            /* Its type arguments are those of a generic method, and methods show none. */
            for (; arity; arity--)
                take_argument(arguments);
            if (machine)
                put_member(name, generated.origin, '-', MAX_ORIGIN_NESTING);
            return machine;
        }
        level = source_name(generated);
    }
    put_dot(name);
    put(name, level);
    put_arguments(name, arguments, arity, nesting);
    return false;
}

/* Says whether the type is a state machine. */
static bool put_type(struct name *name, struct excerpt type, unsigned nesting, bool qualified)
{
    struct excerpt levels = {type.at, find(type, '[')};
    struct excerpt ranks = {levels.end, type.end};
    struct excerpt arguments = {type.end, type.end};
    const char *keyword = qualified ? NULL : keyword_of(levels);
    bool machine = false;

    if (find(levels, '`') < levels.end && skip_prefix(&ranks, "["))
        arguments = take(&ranks, ']');
    if (keyword) {
        put_text(name, keyword);
    } else {
        struct excerpt outermost = take(&levels, '+');
        struct excerpt level = last_part(outermost, '.');

        if (qualified)
            put(name, (struct excerpt){outermost.at, level.at});
        machine = put_level(name, level, &arguments, nesting);
        while (excerpt_size(levels))
            machine = put_level(name, take(&levels, '+'), &arguments, nesting);
    }
    put(name, ranks);
    return machine;
}

/* NOLINTEND(misc-no-recursion) */

/* The libraries number some dynamic methods in the order in which they happen to be made. */
static void put_dynamic(struct name *name, struct excerpt method)
{
    static const char *const numbered[] = {"lambda_method", "Regex"};

    put_text(name, skip_prefix(&method, "IL_STUB_") ? "ILStub." : "DynamicMethod.");
    for (size_t i = 0; i < COUNT_OF(numbered); i++) {
        if (skip_prefix(&method, numbered[i])) {
            put_text(name, numbered[i]);
            while (excerpt_size(method) && is_digit(*method.at))
                method.at++;
        }
    }
    put(name, method);
}

static void put_method(struct name *name, struct excerpt type, struct excerpt method,
                       unsigned nesting)
{
    name->length = 0;
    if (excerpt_is(type, "dynamicClass"))
        put_dynamic(name, method);
    else if (!excerpt_size(type)) /* a helper or a stub of the runtime's own */
        put(name, method);
    else if (!put_type(name, type, nesting, true) || !excerpt_is(method, "MoveNext"))
        put_member(name, method, '.', MAX_ORIGIN_NESTING);
}

void dotnet_names_tidy(char *out, size_t capacity, const char *type, const char *method)
{
    struct name name;

    capacity = MIN(capacity, EVENT_MAX_NAME);
    put_method(&name, excerpt_of(type), excerpt_of(method), MAX_TYPE_NESTING);
    /* The method says more than the type's arguments, so they go first. */
    if (name.length >= capacity)
        put_method(&name, excerpt_of(type), excerpt_of(method), 0);
    text_clean(out, capacity, name.text, name.length);
}

void dotnet_names_tidy_type(char *out, size_t capacity, const char *type)
{
    struct name name;
    struct excerpt levels = excerpt_of(type);

    levels.end = find(levels, '[');
    name.length = 0;
    if (put_type(&name, excerpt_of(type), MAX_TYPE_NESTING, true))
        put_text(&name, ".StateMachine");
    else if (text_after(last_part(levels, '+').at, "<>c"))
        put_text(&name, ".Closure");
    text_clean(out, MIN(capacity, EVENT_MAX_NAME), name.text, name.length);
}
