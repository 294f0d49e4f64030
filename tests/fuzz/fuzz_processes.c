/* What a target says of itself: its files in /proc, and a JVM's counters. */
#include "core/query.h"
#include "decoders/jvm_counters.h"
#include "session/runtimes/runtime_table.h"
#include "session/system/identity.h"
#include "session/system/regions.h"
#include "tests/fuzz/script.h"
#include "tests/unit/decoders/writer.h"

MOCK(proc_read);
REAL(proc_read);

#define MOCK_FOLDER (-2)

/* A step's verb is the position of a file's name here, and its bytes are that file. */
enum {
    COMMAND = 1,
    ENVIRONMENT,
    CGROUPS,
    MAPS,
};

static const char *const names[] = {"", "cmdline", "environ", "cgroup", "maps"};
static struct cursor files;

bool __wrap_proc_read(int folder, const char *path, struct buffer *out)
{
    struct cursor script = files;

    if (folder != MOCK_FOLDER)
        return __real_proc_read(folder, path, out);
    buffer_free(out);
    for (struct step step; script_next(&script, &step);) {
        if (step.verb < COUNT_OF(names) && strcmp(names[step.verb], path) == 0)
            return buffer_append(out, step.bytes.at, cursor_left(&step.bytes));
    }
    return false;
}

static void check_region(void *runtime, const struct region *region)
{
    char name[32];

    region_write_name(region, name, sizeof name);
    REQUIRE(is_clean(name));
    if (region_is_file(region) && runtime_of_file(region->path))
        *(const struct runtime **)runtime = runtime_of_file(region->path);
}

static void check_identity(const struct process *process)
{
    struct target target = {0};

    identity_read(&target, process, &(struct buffer){0});
    REQUIRE(BUFFER_COUNT(&target.labels, struct tag) <= QUERY_MAX_TAGS);
    for (size_t i = 0; i < BUFFER_COUNT(&target.labels, struct tag); i++) {
        struct tag label = BUFFER_ITEMS(&target.labels, struct tag)[i];

        REQUIRE(label.key[0] && is_clean(label.key) && is_clean(label.value));
    }
    target_free(&target);
}

static void run_process(struct cursor script, uint8_t choice)
{
    const struct runtime *runtime = &runtime_rows[choice % runtime_row_count].runtime;
    struct process process = {.folder = MOCK_FOLDER};
    struct buffer command = {0};
    struct buffer environment = {0};
    struct buffer hint = {0};

    files = script;
    check_identity(&process);
    (void)regions_read(&process, check_region, &runtime);
    (void)__wrap_proc_read(MOCK_FOLDER, names[COMMAND], &command);
    (void)__wrap_proc_read(MOCK_FOLDER, names[ENVIRONMENT], &environment);
    runtime_write_hint(runtime, runtime_read_flags(runtime, &command, &environment), choice >> 7,
                       &hint);
    REQUIRE(is_clean(buffer_borrow_text(&hint)));
    buffer_free(&command);
    buffer_free(&environment);
    buffer_free(&hint);
}

/* A bar in `text` stands for a terminator. */
static void add_file(struct buffer *script, uint64_t file, const char *text)
{
    struct buffer bytes = {0};

    for (; *text; text++)
        buffer_append_byte(&bytes, *text == '|' ? 0 : (uint8_t)*text);
    script_add(script, file, bytes.data, bytes.size);
    buffer_free(&bytes);
}

static void sow_processes(struct seeds *seeds)
{
    static const char *const processes[][3] = {
        {"java|-XX:+PreserveFramePointer|-cp|a|shop.Main|",
         "JAVA_TOOL_OPTIONS='-XX:+DisableAttachMechanism'|", "1-2 r-xp 0 0:1 5  /j/libjvm.so\n"},
        {"node|--perf-prof|-r|a|app.js|", "NODE_OPTIONS=--perf-basic-prof|OTEL_SERVICE_NAME=s|",
         "1-2 r-xp 0 0:1 5 /bin/node (deleted)\n3-4 rwxp 0 0:0 0\n"},
        {"/usr/bin/dotnet|Shop.dll|",
         "DOTNET_EnableDiagnostics=0|OTEL_RESOURCE_ATTRIBUTES=service.name=a%20b, k = v|",
         "1-2 r-xp 0 0:1 5 /libcoreclr.so\n3-4 r-xs 0 0:1 6 /memfd:doublemapper\n"},
        {"python3.12|-X|perf|-m|app|", "PYTHONPERFSUPPORT=1|", "1-2 r-xp 0 0:1 5 /python3.12\n"},
        {"php-fpm: pool www||||", "", "1-2 r-xp 0 0:1 5 /php-fpm8.2\n"}};

    for (size_t i = 0; i < COUNT_OF(processes); i++) {
        struct buffer script = {0};

        add_file(&script, COMMAND, processes[i][0]);
        add_file(&script, ENVIRONMENT, processes[i][1]);
        add_file(&script, MAPS, processes[i][2]);
        add_file(&script, CGROUPS,
                 "0::/0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef\n");
        sow_buffer(seeds, 0, &script);
    }
}

static void run_counters(struct cursor file, uint8_t choice)
{
    struct jvm_counters counters = {0};

    (void)choice;
    jvm_counters_read(&counters, file);
    REQUIRE(memchr(counters.capabilities, 0, sizeof counters.capabilities));
    REQUIRE(memchr(counters.version, 0, sizeof counters.version));
}

static void sow_counters(struct seeds *seeds)
{
    static const char *const counters[] = {"sun.rt.jvmCapabilities",
                                           "java.property.java.vm.specification.version"};
    struct buffer file = {0};

    buffer_append(&file, (char[24]){"\xca\xfe\xc0\xc0"}, 24);
    put_number(&file, 32, 4);
    put_number(&file, COUNT_OF(counters), 4);
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        size_t value_at = 20 + strlen(counters[i]) + 1;

        put_number(&file, value_at + sizeof "17", 4);
        put_number(&file, 20, 4);
        put_number(&file, 0, 8);
        put_number(&file, value_at, 4);
        buffer_append(&file, counters[i], strlen(counters[i]) + 1);
        buffer_append(&file, "17", sizeof "17");
    }
    sow_buffer(seeds, 0, &file);
}

const struct fuzz_target processes_target = {
    "processes",
    2 * KIB,
    {{run_process, sow_processes, true}, {run_counters, sow_counters, false}}};
