/* Names: cleaning, demangling, and each runtime's way of writing them. */
#include <stdlib.h>

#include "core/text.h"
#include "decoders/demangle.h"
#include "decoders/dotnet_names.h"
#include "decoders/dotnet_roles.h"
#include "decoders/dotnet_routes.h"
#include "decoders/jit_names.h"
#include "tests/fuzz/fuzz.h"

/* Of all sizes, and exactly that large. */
static size_t capacity_for(uint8_t choice)
{
    return choice & 0x80 ? 1 + (choice & 0x7f) : EVENT_MAX_NAME;
}

/* Takes the input up to its next line feed. The caller frees it. */
static char *next_clean_line(struct cursor *input)
{
    const uint8_t *end = memchr(input->at, '\n', cursor_left(input));
    struct cursor line = next_piece(input, end ? (size_t)(end - input->at) : SIZE_MAX);
    char clean[EVENT_MAX_NAME];

    (void)next_piece(input, 1);
    return text_of(cursor_over(
        clean, text_clean(clean, sizeof clean, (const char *)line.at, cursor_left(&line))));
}

static void run_cleaning(struct cursor input, uint8_t choice)
{
    size_t capacity = capacity_for(choice);
    char *out = malloc(capacity);
    char again[EVENT_MAX_NAME];

    REQUIRE(out);

    size_t length = choice & 1
                        ? text_from_utf16(out, capacity, input.at, cursor_left(&input) / 2)
                        : text_clean(out, capacity, (const char *)input.at, cursor_left(&input));
    REQUIRE(length == strlen(out) && is_clean(out));
    REQUIRE(text_clean(again, capacity, out, length) == length && strcmp(again, out) == 0);
    free(out);
}

static void sow_cleaning(struct seeds *seeds)
{
    /* NOLINTNEXTLINE(misc-misleading-bidirectional): it is what must be cleaned. */
    SOW_TEXTS(seeds, "a\t\x1b[2J\xc2\x9b\xe2\x80\xae\xf0\x9f\x94\xa5\xed\xa0\x80\xc0\x80",
              "a\x01\x3d\xd8\x25\xdd\x25\xdd");
}

static void run_symbol(struct cursor input, uint8_t choice)
{
    char *symbol = text_of(input);
    char *out = malloc(capacity_for(choice));
    const char *other = symbol + MIN(choice % 8, strlen(symbol));

    REQUIRE(out);
    demangle(out, capacity_for(choice), symbol);
    REQUIRE(is_clean(out));
    REQUIRE(COMPARE(demangle_compare_aliases(symbol, other), 0) ==
            COMPARE(0, demangle_compare_aliases(other, symbol)));
    (void)jit_names_node_kind(out);
    (void)jit_names_python_kind(out);
    (void)jit_names_php_kind(out);
    (void)jit_names_erlang_kind(out);
    (void)jit_names_hhvm_kind(out);
    (void)jit_names_python_is_plumbing(out);
    free(out);
    free(symbol);
}

static void sow_symbols(struct seeds *seeds)
{
    SOW_TEXTS(seeds, "__libc_read@@GLIBC_2.2.5", "work.constprop.0.cold", "_ZN2v88internal4CallEPi",
              ("_ZNSt6vectorISt4pairISsS_IiSaIiEEESaIS3_EE17_M_realloc_insertIJRKS3_EEEvN9__gnu_cxx"
               "17__normal_iteratorIPS3_S5_EEDpOT_"),
              "_ZZN4shop4CartltERKS0_ENKUlT_E_clIiEEDaS3_", "_Z1fIJidEEvDpT_",
              "_ZN12_GLOBAL__N_14workB5cxx11Ev.isra.0", "_ZThn8_N1AD1Ev", "_Z1fIiEDTplfp_Li1EET_",
              "_ZN4core3ptr13drop_in_place17h0123456789abcdefE",
              "_ZN35_$LT$a..B$u20$as$u20$core..Drop$GT$4drop17h0123456789abcdefE.llvm.7",
              "_RNvCs15kBYyAo9fc_7mycrate7example", "_RINvNtC3std3mem8align_ofTjdB2_EE",
              "_RNvXCs1_1aINtB2_1SRShENtB2_1T3run", "_RNvC1au7caf_dma", "_PyEval_EvalFrameDefault");
}

static void run_compiled(struct cursor input, uint8_t choice)
{
    static void (*const readers[])(const char *raw, struct jit_name *name) = {
        jit_names_node, jit_names_jvm,    jit_names_python, jit_names_php,  jit_names_erlang,
        jit_names_hhvm, jit_names_dotnet, jit_names_any,    jit_names_plain};
    char *raw = next_clean_line(&input);
    struct jit_name name;

    readers[choice % COUNT_OF(readers)](raw, &name);
    REQUIRE(name.name[0] && is_clean(name.name) && is_clean(name.file));
    REQUIRE(name.kind < FRAME_KIND_COUNT);
    free(raw);
}

static void sow_compiled(struct seeds *seeds)
{
    SOW_TEXTS(
        seeds, "JS:*get total file:///a%20b.js:12:3",
        "void shop.Cart$$Lambda$14/0x0000000800c03000.run(int[], java.lang.String)",
        "py::Cart.<locals>.total:/app/cart.py", "TRACE-12$Shop\\Cart::total$7",
        "$'Elixir.Cart':'-total/1-fun-0-'/2", "PHP::/app/a.php::Cart::total",
        "instance void [Shop] Shop.Cart`1+<Pay>d__3[System.__Canon]::MoveNext()[OptimizedTier1OSR]",
        "Lshop/Cart;::total", "plain", "Builtin:ArrayMap", "Interpreter", "py::f:<string>",
        "JIT$$Cart::total", "$global::call_light_bif", "HHVM::stub", "stub<2> Precode<Fix>",
        "LazyCompile:~ /a.js:1", "", "RegExp:a(b)");
}

static void run_dotnet(struct cursor input, uint8_t choice)
{
    char *first = next_clean_line(&input);
    char *second = next_clean_line(&input);
    char *name = malloc(capacity_for(choice));
    char route[DOTNET_MAX_ROUTE];

    REQUIRE(name);
    dotnet_names_tidy(name, capacity_for(choice), first, second);
    REQUIRE(is_clean(name));
    (void)dotnet_roles_find(name);
    if (dotnet_routes_from_template(route, first))
        REQUIRE(route[0] == '/' && is_clean(route));
    if (dotnet_routes_from_message(route, first))
        REQUIRE(route[0] == '/' && is_clean(route));
    if (dotnet_routes_from_path(route, first, second))
        REQUIRE(route[0] == '/' && is_clean(route));
    free(name);
    free(first);
    free(second);
}

static void sow_dotnet(struct seeds *seeds)
{
    SOW_TEXTS(seeds, "Shop.Cart`2+<PayAsync>d__3[System.__Canon,A`1[B]]\nMoveNext",
              "Shop.Cart+<>c__DisplayClass4_0\n<Total>b__1", "Shop.Cart\n<<Main>$>g__Tax|4_0",
              "dynamicClass\nIL_STUB_PInvoke", "System.Threading.Monitor\n.cctor",
              "Request matched endpoint 'HTTP: GET, HEAD orders/{id:int} => Get'",
              "Request matched endpoint 'gRPC - /shop.Cart/Pay'",
              "/a/1/b/r/s\n[x, 1],[controller, A],[rest, r/s]");
}

const struct fuzz_target names_target = {"names",
                                         1500,
                                         {{run_cleaning, sow_cleaning, false},
                                          {run_symbol, sow_symbols, false},
                                          {run_compiled, sow_compiled, false},
                                          {run_dotnet, sow_dotnet, false}}};
