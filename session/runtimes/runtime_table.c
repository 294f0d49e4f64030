/* The one table of runtimes. */
#include "session/runtimes/runtime_table.h"

#include "core/util.h"
#include "session/dotnet/dotnet_socket.h"

#define NO_NAMES "its compiled code has no names"

/* clang-format off */
const struct runtime_row runtime_rows[] = {
    {
        .runtime = {"Node", CHANNEL_FILES, jit_names_node, jit_names_node_kind,
                    .stack_copy = 1024},
        .files = "node nodejs node[0-9][0-9] node-[0-9][0-9] libnode.so*",
        .commands = "node nodejs node[0-9][0-9] node-[0-9][0-9]",
        .programs = "*",
        .valued = "-r -C --require --import --loader --experimental-loader --conditions --title "
                  "--env-file --env-file-if-exists --input-type --inspect-port --watch-path "
                  "--disable-warning --unhandled-rejections --dns-result-order --icu-data-dir "
                  "--openssl-config --max-http-header-size --redirect-warnings --diagnostic-dir",
        .inline_code = "-e -p -pe --eval --print --run",
        .extensions = ".js .[cm]js .ts .[cm]ts",
        .variables_before = "NODE_OPTIONS",
        .options = {
            {"--perf[-_]basic[-_]prof --perf[-_]basic[-_]prof[-_]only[-_]functions", FLAG_MAP, 0},
            {"--no*perf[-_]basic[-_]prof", 0, FLAG_MAP},
            {"--perf[-_]prof", FLAG_DUMP, 0},
            {"--interpreted[-_]frames[-_]native[-_]stack", FLAG_STACKS, 0},
            {"--no*interpreted[-_]frames[-_]native[-_]stack", 0, FLAG_STACKS},
            {"--prof --log --log[-_]* --logfile* --no*logfile*", FLAG_LOG, 0},
        },
        .needs = {
            /* Its -only-functions form leaves out regular expressions, which would then carry
             * the name of whatever was at their address before. */
            {"--perf-basic-prof", FLAG_MAP | FLAG_DUMP, .for_file = true, .way = WAY_VARIABLE},
            {"--interpreted-frames-native-stack", FLAG_STACKS, .way = WAY_VARIABLE},
            /* A map brings a log, which goes to standard output if it cannot be created. To V8, +
             * is a file with no name. NODE_OPTIONS may not hold these, and a Worker that is given
             * process.execArgv throws on them, so a log that can be swept is the lesser harm. */
            {"--logfile=+ --no-logfile-per-isolate", FLAG_LOG, .launch_only = true,
             .way = WAY_WORDS_IF_READ_ONLY},
        },
        .without_file = "its JavaScript functions have no names",
        .without_others = "its functions have no names until they are compiled",
        .variable = "NODE_OPTIONS",
        .for_any_command = true,
        .litter = {
            {"perf-#.map", false, FLAG_MAP},
            {"isolate-0x*-#-v8.log", true, FLAG_MAP | FLAG_DUMP | FLAG_LOG},
        },
    },
    {
        .runtime = {"JVM", CHANNEL_ATTACH, jit_names_jvm, jit_names_plain_kind,
                    .stack_copy = 8192},
        .files = "libjvm.so",
        .commands = "java",
        .programs = "[!@]*",
        .valued = "-cp -classpath --class-path -p --module-path --upgrade-module-path --add-* "
                  "--limit-modules --patch-module --enable-native-access --source",
        .extensions = ".jar .war .java",
        .dotted = true,
        .variables_before = "JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS",
        .variables_after = "_JAVA_OPTIONS",
        .options = {
            {"-XX:+PreserveFramePointer", FLAG_STACKS, 0},
            {"-XX:-PreserveFramePointer", 0, FLAG_STACKS},
            {"-XX:-DisableAttachMechanism", FLAG_ATTACH, 0},
            {"-XX:+DisableAttachMechanism", 0, FLAG_ATTACH},
            {"-XX:[-+]StartAttachListener", FLAG_LISTENS, 0},
            {"@* -XX:Flags=* -XX:VMOptionsFile=*", FLAG_UNSURE, 0},
        },
        .defaults = FLAG_ATTACH,
        .needs = {
            {"-XX:+PreserveFramePointer", FLAG_STACKS, .way = WAY_VARIABLE},
            {"-XX:-DisableAttachMechanism", FLAG_ATTACH, .for_file = true},
            {"-XX:+StartAttachListener", FLAG_LISTENS, .launch_only = true, .way = WAY_VARIABLE},
        },
        .without_file = "its methods have no names",
        .without_others = "its stacks lack the callers of compiled methods",
        .variable = "JAVA_TOOL_OPTIONS",
        .for_any_command = true,
    },
    {
        .runtime = {"Python", CHANNEL_FILES, jit_names_python, jit_names_python_kind,
                    jit_names_python_is_plumbing, .has_trampolines = true},
        .files = "python3.1[2-9]* python3.[2-9][0-9]* libpython3.1[2-9]* libpython3.[2-9][0-9]*",
        .commands = "python python3 python3.*[0-9] python3.*[0-9][dt]",
        .programs = "*",
        .valued = "-[WX] -[bBdEiIOPqsSuv][WX] --check-hash-based-pycs",
        .inline_code = "- -c* -[bBdEiIOPqsSuv]c -m?*",
        .extensions = ".py .py[cz]",
        .settings = "PYTHONPERFSUPPORT PYTHON_PERF_JIT_SUPPORT",
        .options = {
            {"-X,perf -?X,perf *,-Xperf", FLAG_MAP, 0},
            {"-X,perf_jit -?X,perf_jit *,-Xperf_jit", FLAG_DUMP, 0},
            {"PYTHONPERFSUPPORT=[1-9]* PYTHON_PERF_JIT_SUPPORT=[1-9]*", FLAG_SETTING, 0},
            {"-[EI] -[EI][a-zA-Z] -[bBdiOPqsSuv][EI]", 0, FLAG_SETTING},
        },
        .needs = {
            {"-X perf", FLAG_MAP | FLAG_DUMP | FLAG_SETTING, .for_file = true},
            {"PYTHONPERFSUPPORT=1", .launch_only = true, .way = WAY_SETTING},
        },
        .without_file = "its Python functions have no names",
        .litter = {{"perf-#.map", false, FLAG_MAP | FLAG_SETTING}},
    },
    {
        /* One that is too old to name its functions. */
        .runtime = {"Python", CHANNEL_FILES, jit_names_plain, jit_names_plain_kind,
                    .stack_copy = 0},
        .files = "python[23].[0-9] python3.1[01] libpython[23].[0-9].so* libpython3.1[01].so*",
        .needs = {{"Python 3.12 or later", 0, .for_file = true}},
        .without_file = "its Python functions have no names",
    },
    {
        .runtime = {"PHP", CHANNEL_FILES, jit_names_php, jit_names_php_kind,
                    .stack_copy = 1024},
        .files = "php php[0-9] php[0-9]*[0-9] php-fpm* php-cgi* libphp*.so",
        .commands = "php php[0-9] php[0-9]*[0-9] php-fpm* php-cgi*",
        .programs = "*",
        .valued = "-[bcdgptyzS] --define --php-ini --fpm-config --prefix --pid --docroot --server",
        .inline_code = "-[rBRE] --run",
        .extensions = ".php .phar",
        .options = {
            {"*opcache.enable_cli=[1tT]* *opcache.enable_cli=[oO]n *php-fpm* *php-cgi*",
             FLAG_CACHE, 0},
            {"*opcache.jit=*", FLAG_JIT, 0},
            {"*opcache.jit=0 *opcache.jit=off *opcache.jit=disable", 0, FLAG_JIT},
            {"*opcache.jit_buffer_size=[1-9]*", FLAG_JIT_ROOM, 0},
            {"*opcache.jit_debug=16 *opcache.jit_debug=48 *opcache.jit_debug=0x[13]0", FLAG_MAP, 0},
            {"*opcache.jit_debug=32 *opcache.jit_debug=48 *opcache.jit_debug=0x[23]0",
             FLAG_DUMP, 0},
        },
        .needs = {
            {"-d opcache.enable_cli=1", FLAG_CACHE, .for_file = true, .way = WAY_WORDS},
            /* A trace would give its callees' time to the function that it begins in. */
            {"-d opcache.jit=function", FLAG_JIT, .for_file = true, .way = WAY_WORDS},
            {"-d opcache.jit_buffer_size=64M", FLAG_JIT_ROOM, .for_file = true, .way = WAY_WORDS},
            {"-d opcache.jit_debug=16", FLAG_MAP | FLAG_DUMP, .for_file = true, .way = WAY_WORDS},
            /* A file saved in the last two seconds would not be compiled. */
            {"-d opcache.file_update_protection=0", 0, .launch_only = true, .way = WAY_WORDS},
        },
        .without_file = "its PHP functions have no names",
        .if_silent = "check that it loads OPcache (php -v lists it)",
        .litter = {{"perf-#.map", false, FLAG_MAP}},
    },
    {
        .runtime = {"SBCL", CHANNEL_FILES, jit_names_plain, jit_names_plain_kind,
                    .stack_copy = 1024},
        .files = "sbcl libsbcl.so",
        .commands = "sbcl",
        .programs = "*.lisp *.lsp *.cl *.fasl *.core",
        .valued = "--load --eval --userinit --sysinit",
        .extensions = ".lisp .lsp .cl .fasl .core",
        .needs = {{"--load PREFIX/share/flametap/perf-map.lisp", 0, .for_file = true}},
        .without_file = "its Lisp functions have no names",
    },
    {
        .runtime = {"Erlang", CHANNEL_FILES, jit_names_erlang, jit_names_erlang_kind,
                    .stack_copy = 1024, .has_own_stacks = true},
        .files = "beam.smp beam.*.smp",
        .commands = "erl escript elixir iex mix rebar3 beam.smp",
        .variables_before = "ERL_AFLAGS",
        .variables_after = "ERL_FLAGS ERL_ZFLAGS",
        .options = {
            /* The launcher hands +JPperf to the emulator as -JPperf. */
            {"[-+]JPperf,true [-+]JPperf,map", FLAG_MAP, 0},
            {"[-+]JPperf,true [-+]JPperf,dump", FLAG_DUMP, 0},
            {"[-+]JPperf,false", 0, FLAG_MAP | FLAG_DUMP},
        },
        .needs = {{"+JPperf true", FLAG_MAP | FLAG_DUMP, .for_file = true, .way = WAY_VARIABLE}},
        .without_file = NO_NAMES,
        .variable = "ERL_FLAGS",
        .litter = {{"perf-#.map", false, FLAG_MAP}, {"jit-#.dump", false, FLAG_DUMP}},
    },
    {
        .runtime = {"HHVM", CHANNEL_FILES, jit_names_hhvm, jit_names_hhvm_kind,
                    .stack_copy = 1024},
        .files = "hhvm",
        .commands = "hhvm",
        .programs = "*.php *.hack *.hh",
        .extensions = ".php .hack .hh",
        .options = {{"*Eval.PerfPidMap=[1t]*", FLAG_MAP, 0}},
        .needs = {{"-vEval.PerfPidMap=true", FLAG_MAP, .for_file = true}},
        .without_file = NO_NAMES,
    },
    {
        .runtime = {"CCL", CHANNEL_FILES, jit_names_plain, jit_names_plain_kind,
                    .stack_copy = 1024},
        .files = "lx86cl64 lx86cl",
        .commands = "lx86cl64 lx86cl ccl ccl64",
        .programs = "*.lisp *.image",
        .extensions = ".lisp .image",
        .needs = {{"-e '(require \"ELF\")' -e '(ccl::create-perf-map)'", 0, .for_file = true}},
        .without_file = "its Lisp functions have no names",
    },
    {
        .runtime = {".NET", CHANNEL_EVENTPIPE, jit_names_dotnet, jit_names_plain_kind,
                    .stack_copy = 16384},
        /* A single-file program has the runtime linked in, but maps its JIT's memory this way. */
        .files = "libcoreclr.so memfd:doublemapper",
        .commands = "dotnet",
        .programs = "*.dll",
        .valued = "--depsfile --runtimeconfig --additional-deps --additionalprobingpath",
        .extensions = ".dll",
        .defaults = FLAG_SWITCH * 15,
        .off_switch = dotnet_socket_off_switch,
        .needs = {
            {.text = "DOTNET_EnableDiagnostics=1", .flags = FLAG_SWITCH},
            {.text = "DOTNET_EnableDiagnostics_IPC=1", .flags = FLAG_SWITCH << 1},
            {.text = "COMPlus_EnableDiagnostics=1", .flags = FLAG_SWITCH << 2},
            {.text = "COMPlus_EnableDiagnostics_IPC=1", .flags = FLAG_SWITCH << 3},
        },
        .without_others = "its diagnostics are off, so its methods have no names",
    },
    {
        .runtime = {"native", CHANNEL_FILES, jit_names_plain, jit_names_plain_kind,
                    .stack_copy = 0},
    },
};
/* clang-format on */

const size_t runtime_row_count = COUNT_OF(runtime_rows);

_Static_assert(COUNT_OF(runtime_rows) * RUNTIME_MAX_LITTER <= 32,
               "each kind of litter has a bit in struct launch_flags");
