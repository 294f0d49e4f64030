/* The walk, on made-up code and stacks. */
#include "core/util.h"
#include "decoders/x86_64.h"
#include "session/unwind/walk.h"
#include "tests/unit/core/check.h"

#define BOTTOM UINT64_C(0x7f0000000000)
#define WORDS 4096
#define ALL WORDS

/* The address of a word of the stack. */
#define AT(index) (BOTTOM + UINT64_C(8) * (index))

/* An address in the function that a letter stands for. */
#define IN(letter) ((uint64_t)(letter) << 16 | 0x10)

#define STACK(...) lay_stack((uint64_t[]){__VA_ARGS__}, COUNT_OF(((uint64_t[]){__VA_ARGS__})))

/* clang-format off */
#define RETURN .ip = {BASE_TOP, -8}
#define RECORD .top = {BASE_BP, 16}, RETURN, .bp = {BASE_TOP, -16}

static const struct function {
    enum walk_ground ground;
    struct frame_rule rule;
} functions[128] = {
    ['l'] = {GROUND_TABLE, {.top = {BASE_SP, 8}, RETURN}},  /* a leaf with no frame */
    ['n'] = {GROUND_TABLE, {.top = {BASE_SP, 24}, RETURN}}, /* it leaves bp alone */
    ['u'] = {GROUND_TABLE, {.top = {BASE_SP, 24}, RETURN,   /* it uses bp and bx */
                            .bp = {BASE_TOP, -16}, .bx = {BASE_TOP, -24}}},
    ['e'] = {GROUND_TABLE, {.top = {BASE_SP, 8}, RETURN, .bp = {BASE_TOP, -16}}}, /* at its end */
    ['x'] = {GROUND_TABLE, {.top = {BASE_BX, 16}, RETURN}},
    ['r'] = {GROUND_TABLE, {.top = {BASE_BP, -8}, .indirect = true, RETURN, .bp = {BASE_BP, 0}}},
    ['i'] = {GROUND_TABLE, {.top = {BASE_SP, 0}, .indirect = true, .is_signal = true,
                            .ip = {BASE_SP, 8}, .bp = {BASE_SP, 16}}},
    ['f'] = {GROUND_TABLE, {RECORD}},
    ['g'] = {GROUND_TABLE, {RECORD}},
    ['m'] = {GROUND_TABLE, {RECORD}},
    ['s'] = {GROUND_TABLE, {.top = {BASE_SP, 8}, RETURN}},            /* the C library's start */
    ['o'] = {GROUND_TABLE, {.top = {BASE_SP, 8}, .ip = {BASE_NONE}}}, /* the outermost */
    ['b'] = {GROUND_FILE, {RECORD}},
    ['j'] = {GROUND_ANONYMOUS, {RECORD}},
    ['k'] = {GROUND_ANONYMOUS, {RECORD}},
    ['t'] = {GROUND_ANONYMOUS, {.top = {BASE_SP, 16}, RETURN, .is_trampoline = true}},
    ['d'] = {GROUND_ANONYMOUS, {.top = {BASE_SP, 8}, RETURN}}, /* its JIT gave a table */
};
/* clang-format on */

static uint64_t words[WORDS];
static struct perf_user_state thread;
static struct perf_stack stack;
static struct unwind_outcome outcome;
static struct walk_guide guide;

static char letter_at(uint64_t address)
{
    if (address >> 16 >= COUNT_OF(functions) || !functions[address >> 16].ground)
        return '?';
    return (char)(address >> 16);
}

static enum walk_ground find(void *context, uint64_t address, struct frame_rule *rule)
{
    const struct function *function = &functions[(size_t)letter_at(address)];

    (void)context;
    if (function->ground == GROUND_TABLE)
        *rule = function->rule;
    return function->ground;
}

static bool find_compiled(void *context, uint64_t address, bool is_call, struct frame_rule *rule)
{
    (void)context, (void)is_call;
    *rule = functions[(size_t)letter_at(address)].rule;
    return !machine_has_record(rule);
}

static bool is_start(void *context, uint64_t address)
{
    (void)context;
    return letter_at(address) == 's';
}

static uint32_t least_frame(void *context, uint64_t address)
{
    (void)context;
    return letter_at(address) == 'm' ? 16 : 0;
}

static bool may_have_called(void *context, uint64_t return_address, uint64_t callee)
{
    (void)context, (void)callee;
    return letter_at(return_address) != 'g';
}

static void lay_stack(const uint64_t *given, size_t count)
{
    memset(words, 0, sizeof words);
    memcpy(words, given, count * sizeof *given);
    thread = (struct perf_user_state){.sp = BOTTOM};
    guide = (struct walk_guide){.find = find,
                                .find_compiled = find_compiled,
                                .is_start = is_start,
                                .least_frame = least_frame,
                                .may_have_called = may_have_called};
}

static void walk_as_kernel(void)
{
    stack.depth = stack.kernel_depth = 0;
    if (thread.only_ip_and_sp)
        return;
    stack.frames[stack.depth++] = thread.ip;
    for (uint64_t bp = thread.bp;
         bp - BOTTOM < sizeof words - 8 && stack.depth < PERF_MAX_STACK_DEPTH;
         bp = words[(bp - BOTTOM) / 8])
        stack.frames[stack.depth++] = words[(bp - BOTTOM) / 8 + 1];
}

static void run(uint64_t ip, uint64_t bp, size_t copied)
{
    thread.ip = ip;
    thread.bp = bp;
    thread.copy = cursor_over(words, copied * sizeof *words);
    thread.copy_is_cut = copied < ALL;
    walk_as_kernel();
    outcome = walk_stack(&guide, &thread, &stack);
}

/* `expected` has a letter for each frame, after = for a stand-in. It ends in a full stop if the
 * stack is whole, and in a plus if more was wanted. */
static void expect(char leaf, uint64_t bp, size_t copied, const char *expected)
{
    struct buffer text = {0};

    run(IN(leaf), bp, copied);
    for (uint32_t i = 0; i < stack.depth; i++) {
        buffer_printf(&text, "%s%c", stack.frames[i] & EVENT_STAND_IN ? "=" : "",
                      letter_at((stack.frames[i] & ~EVENT_STAND_IN) - (i > 0)));
    }
    buffer_printf(&text, "%s%s", outcome.whole ? "." : "", outcome.wanted_more ? "+" : "");
    assert_string_equal(buffer_borrow_text(&text), expected);
    buffer_free(&text);
}

TEST(tables_and_frame_pointers_alternate)
{
    STACK(IN('u'), 7, AT(5), IN('j'), 7, AT(7), IN('b'), 99, IN('n'), 7, 7, IN('s'), IN('o'));
    expect('l', 99, ALL, "lujbn.");
    assert_int_equal(outcome.needed, 12 * 8);
}

TEST(a_frame_may_be_found_from_bx_or_be_realigned)
{
    STACK(AT(5), 7, IN('x'), 7, 7, 7, IN('o'));
    expect('u', 7, ALL, "uxo.");
    STACK(7, AT(7), AT(8), IN('f'), 7, 7, IN('f'), 7, 0, IN('o'));
    expect('r', AT(2), ALL, "rfo.");
}

TEST(a_register_that_was_popped_is_the_callers)
{
    STACK(IN('f'), 0, IN('o'));
    expect('e', AT(1), ALL, "efo.");
}

TEST(an_interrupted_function_is_known_by_its_first_instruction)
{
    STACK(IN('i') - 0x10 + 1, AT(5), IN('l') - 0x10, AT(6), 7, IN('f'), 0, IN('o'));
    expect('l', 7, ALL, "lilfo.");
}

TEST(the_kernels_frames_stay_and_the_first_of_the_users_lies_past_its_instruction)
{
    STACK(IN('o'));
    thread.ip = IN('l');
    thread.copy = cursor_over(words, 8);
    stack = (struct perf_stack){.depth = 2, .kernel_depth = 1, .frames = {UINT64_MAX, IN('l') + 1}};
    assert_true(walk_stack(&guide, &thread, &stack).whole);
    assert_int_equal(stack.depth, 3);
    assert_memory_equal(stack.frames, ((uint64_t[]){UINT64_MAX, IN('l') + 1, IN('o')}), 24);
}

TEST(the_chain_takes_over_wherever_the_copy_ends)
{
    STACK(IN('f'), AT(4), IN('j'), 7, AT(6), IN('k'), AT(8), IN('m'), 1, IN('s'), IN('o'));
    for (size_t copied = 1; copied < 14; copied++) {
        expect('l', AT(1), copied, "lfjkm.");
        assert_int_equal(outcome.needed, 8);
    }
    expect('f', AT(1), 2, "fjkm.");
    assert_int_equal(outcome.needed, 0);
}

TEST(a_chain_that_began_elsewhere_is_not_joined)
{
    STACK(7, AT(5), IN('f'), 0, IN('g'), 1, IN('s'));
    expect('u', AT(3), 3, "uf+");
    expect('u', AT(3), 7, "uf.");
    assert_int_equal(outcome.needed, 7 * 8);
}

TEST(after_a_function_without_a_frame_pointer_the_chain_is_in_doubt)
{
    STACK(AT(5), IN('n'), 7, 7, IN('g'), AT(7), IN('m'), 1, IN('s'), IN('o'));
    expect('f', AT(0), ALL, "fngm.");
    expect('f', AT(0), 1, "fnm+");
    expect('f', AT(0), 2, "fnm+");
    words[8] = 12345;
    expect('f', AT(0), 1, "fn+");
    expect('f', AT(0), 2, "fn+");
}

TEST(without_a_copy_the_chain_keeps_its_frames)
{
    STACK(AT(2), IN('n'), AT(4), UINT64_MAX, 7, IN('g'));
    expect('f', AT(0), 0, "fn?g+");
    STACK(AT(2), IN('m'), 1, IN('s'));
    expect('f', AT(0), 0, "fm.");
    expect('l', AT(0), 0, "lm+");
    thread.ip = 0;
    stack.depth = 0;
    assert_false(walk_stack(&guide, &thread, &stack).whole);
    assert_int_equal(stack.depth, 0);
}

TEST(a_null_ends_a_chain_that_is_one)
{
    STACK(AT(2), IN('k'), 0, IN('b'));
    for (size_t copied = 0; copied < 6; copied++)
        expect('j', AT(0), copied, "jkb.");
    STACK(AT(2), IN('k'), 7, 0);
    for (size_t copied = 0; copied < 6; copied++)
        expect('j', AT(0), copied, "jk.");
}

TEST(compiled_code_without_frame_pointers_wants_no_longer_copy)
{
    STACK(IN('j'), 7, 7, 0, 7, 12345);
    expect('l', 0, 16, "lj");
    expect('l', 99, 16, "lj");
    expect('l', AT(2), 16, "lj");
    expect('l', AT(4), 16, "lj");
    expect('l', BOTTOM + (UINT64_C(1) << 32), 16, "lj");
}

TEST(a_runtime_may_have_stacks_of_its_own)
{
    STACK(AT(2), IN('k'), 0, IN('j'), 7, 7, IN('j'));
    thread.sp = AT(4);
    thread.ip = IN('n');
    thread.bp = AT(0);
    thread.copy = cursor_over(words + 4, 24);
    walk_as_kernel();
    assert_true(walk_stack(&guide, &thread, &stack).whole);
    assert_int_equal(stack.depth, 4);
    assert_memory_equal(stack.frames, ((uint64_t[]){IN('n'), IN('j'), IN('k'), IN('j')}), 32);

    /* The kernel cannot follow past a function that uses the register. */
    STACK(7, 0x5000, IN('j'));
    expect('u', 7, ALL, "uj");
    guide.has_own_stacks = true;
    expect('u', 7, ALL, "uj.");
}

TEST(a_chain_at_the_kernels_limit_is_not_whole)
{
    STACK(0);
    for (size_t i = 0; i < 200; i++) {
        words[2 * i] = i < 199 ? AT(2 * i + 2) : 0;
        words[2 * i + 1] = IN('j');
    }
    run(IN('j'), AT(0), 128);
    assert_true(!outcome.whole && outcome.wanted_more && stack.depth == PERF_MAX_STACK_DEPTH);
    run(IN('j'), AT(0), ALL);
    assert_true(outcome.whole && stack.depth == 201);
}

TEST(the_deepest_stack_wants_no_longer_copy)
{
    STACK(0);
    for (size_t i = 0; i < WORDS; i++)
        words[i] = IN('l');
    run(IN('l'), 0, ALL - 1);
    assert_true(!outcome.whole && !outcome.wanted_more && stack.depth >= EVENT_MAX_DEPTH - 1);
}

TEST(a_trampoline_pads_the_stack_or_pushes_the_frame_pointer)
{
    STACK(IN('t'), IN('g'), IN('f'), 0, IN('o'));
    expect('l', AT(3), ALL, "ltfo.");
    STACK(IN('t'), AT(3), IN('f'), 0, IN('o'));
    expect('l', AT(1), ALL, "ltfo.");
}

TEST(where_a_jits_table_leads_nowhere_the_frame_pointer_is_tried)
{
    STACK(IN('j'), 0, IN('o'));
    expect('d', AT(1), ALL, "djo.");
    words[0] = 12345;
    expect('d', AT(1), ALL, "do.");
}

TEST(a_second_record_with_the_same_frame_pointer_stands_in)
{
    STACK(AT(7), IN('j'), AT(7), 12345, AT(7), IN('k'), 7, 0, IN('o'));
    expect('j', AT(0), ALL, "jjo.");
    guide.replaces_on_stack = true;
    expect('j', AT(0), ALL, "jj=ko.");
    assert_int_equal(outcome.needed, 6 * 8);
    expect('j', AT(0), 5, "jjo.");
}

TEST(a_sleepers_frame_pointer_comes_from_a_table_or_a_search)
{
    STACK(7, AT(4), IN('f'), 7, 1, IN('s'));
    thread.only_ip_and_sp = true;
    expect('u', 0, ALL, "uf.");

    /* Stale records: of a call that led elsewhere, to garbage, and to a null. */
    STACK(IN('f'), AT(9), IN('g'), 99, IN('j'), 0, IN('k'), AT(9), IN('m'), 1, IN('s'), IN('o'));
    thread.only_ip_and_sp = true;
    expect('l', 0, ALL, "lfm.");
    expect('l', 0, 9, "lf+");
    words[10] = words[11] = 12345;
    expect('l', 0, ALL, "lf");

    /* One that passes every other test, among the function's variables. */
    STACK(AT(2), IN('j'), 1, IN('s'), IN('o'));
    thread.only_ip_and_sp = true;
    expect('m', 0, ALL, "m.");
}

static uint64_t random_word(uint64_t *seed)
{
    static const char letters[] = "lnuexrifgmsobjktd";
    uint64_t random = next_random(seed);
    uint64_t rest = random >> 8;

    return random % 8 < 3   ? AT(rest % 64)
           : random % 8 < 7 ? IN(letters[rest % (sizeof letters - 1)])
                            : random >> rest % 64;
}

TEST(garbage_ends_the_walk)
{
    uint64_t seed = 1;

    STACK(0);
    for (int round = 0; round < 100000; round++) {
        for (size_t i = 0; i < 64; i++)
            words[i] = random_word(&seed);
        thread.sp = round % 16 ? BOTTOM : random_word(&seed);
        thread.bx = random_word(&seed);
        thread.only_ip_and_sp = round % 3 == 0;
        guide.replaces_on_stack = round % 5 == 0;

        uint64_t ip = random_word(&seed);
        size_t copied = next_random(&seed) % 65;
        run(ip, random_word(&seed), copied);
        assert_true(stack.depth <= EVENT_MAX_DEPTH);
        assert_true(outcome.needed <= copied * 8);
        assert_false(outcome.whole && outcome.wanted_more);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_and_frame_pointers_alternate),
        cmocka_unit_test(a_frame_may_be_found_from_bx_or_be_realigned),
        cmocka_unit_test(a_register_that_was_popped_is_the_callers),
        cmocka_unit_test(an_interrupted_function_is_known_by_its_first_instruction),
        cmocka_unit_test(
            the_kernels_frames_stay_and_the_first_of_the_users_lies_past_its_instruction),
        cmocka_unit_test(the_chain_takes_over_wherever_the_copy_ends),
        cmocka_unit_test(a_chain_that_began_elsewhere_is_not_joined),
        cmocka_unit_test(after_a_function_without_a_frame_pointer_the_chain_is_in_doubt),
        cmocka_unit_test(without_a_copy_the_chain_keeps_its_frames),
        cmocka_unit_test(a_null_ends_a_chain_that_is_one),
        cmocka_unit_test(compiled_code_without_frame_pointers_wants_no_longer_copy),
        cmocka_unit_test(a_runtime_may_have_stacks_of_its_own),
        cmocka_unit_test(a_chain_at_the_kernels_limit_is_not_whole),
        cmocka_unit_test(the_deepest_stack_wants_no_longer_copy),
        cmocka_unit_test(a_trampoline_pads_the_stack_or_pushes_the_frame_pointer),
        cmocka_unit_test(where_a_jits_table_leads_nowhere_the_frame_pointer_is_tried),
        cmocka_unit_test(a_second_record_with_the_same_frame_pointer_stands_in),
        cmocka_unit_test(a_sleepers_frame_pointer_comes_from_a_table_or_a_search),
        cmocka_unit_test(garbage_ends_the_walk),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
