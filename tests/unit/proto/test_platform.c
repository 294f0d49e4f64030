/* What the backends are told of runtimes and frames. */
#include "proto/platform.h"

#include "core/util.h"
#include "tests/unit/core/check.h"

static const struct platform *platform_for(const char *runtime, const char *sdk)
{
    struct tag label = {"sdk", sdk};
    struct link_target target = {.runtime = runtime, .labels = &label, .label_count = sdk != NULL};

    return platform_of(&(struct link){.target = &target});
}

TEST(the_platform_follows_the_runtime_or_the_sdk)
{
    assert_string_equal(platform_for(".NET 8.0.1", NULL)->sentry, "csharp");
    assert_string_equal(platform_for("JVM", "c/0.1.0")->sentry, "java");
    assert_string_equal(platform_for("", "python/0.1.0")->sentry, "python");
    assert_string_equal(platform_for("native", "c/0.1.0")->sentry, "native");
}

TEST(each_frame_has_its_module_and_is_the_programs_own_or_not)
{
    static const struct {
        const char *runtime;
        struct frame frame;
        const char *module;
        bool in_app;
    } cases[] = {
        {".NET", {.name = "Shop.Cart.Add", .module = "Shop"}, "Shop", true},
        {".NET", {.name = "Interop.Sys.Read", .module = "System.Net"}, "System.Net", false},
        {".NET", {.name = "DynamicMethod.lambda_method", .module = "Hosted"}, "Hosted", false},
        {".NET", {.name = "gc", .module = "dotnet", .kind = FRAME_NATIVE}, "dotnet", false},
        {"JVM", {.name = "shop.Cart.add", .module = ""}, "shop.Cart", true},
        {"JVM", {.name = "java.util.HashMap.get", .module = ""}, "java.util.HashMap", false},
        {"PHP", {.name = "App\\Cart::add", .module = ""}, "App\\Cart", true},
        {"PHP", {.name = "total", .module = ""}, "", true},
        {"Node", {.name = "f", .module = "", .place.file = "/a/node_modules/b.js"}, "b.js", false},
        {"Python",
         {.name = "f", .module = "", .place.file = "/usr/lib/python3.12/re.py"},
         "re.py",
         false},
        {"native", {.name = "main", .module = "library", .kind = FRAME_NATIVE}, "library", true},
        {"native",
         {.name = "read", .module = "libc.so.6", .kind = FRAME_NATIVE},
         "libc.so.6",
         false},
        {"native", {.name = "[awaiting]", .module = "", .kind = FRAME_AWAIT}, "", false},
    };
    char module[64];

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        platform_write_module(module, sizeof module, &cases[i].frame);
        assert_string_equal(module, cases[i].module);
        assert_int_equal(
            platform_is_in_app(platform_for(cases[i].runtime, NULL), &cases[i].frame, ""),
            cases[i].in_app);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_platform_follows_the_runtime_or_the_sdk),
        cmocka_unit_test(each_frame_has_its_module_and_is_the_programs_own_or_not),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
