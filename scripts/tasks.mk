# The tasks that install what they lack and then run something.
#
#   make demo [RUNTIME=dotnet|native] a sample service under load, profiled
#   make test                         the unit tests, then the end-to-end tests
#   make e2e [ONLY='word...']         the end-to-end tests whose names hold one of the words, or
#                                     lack each that begins with a minus
#   make sanitize|races|faults|coverage   see scripts/instrumented.mk
#   make fuzz [ONLY='target...'] [FUZZ_SECONDS=600], make fuzz-quick   see tests/fuzz/fuzz.mk
#   make windows                      a thousand changes of window, which must leak nothing
#   make lint [SKIP=lint-...]         every check below; each lint-* target also runs alone
#   make bench [ONLY='row...'] [RUNS=n]
#   make soak [MINUTES=30] [IDLE=30]  memory and descriptors under ever-new work, then idleness
#   make packages                     the SDKs' packages, in build/packages
#
# Each task builds in a make of its own, which starts only when scripts/setup has finished.

TASKS := demo test e2e windows sanitize races faults coverage fuzz fuzz-quick lint bench soak \
    packages
LINTS := lint-format lint-includes lint-shell lint-python lint-csharp lint-java lint-php \
    lint-js lint-erlang lint-lisp lint-warnings lint-tidy
.PHONY: $(TASKS) workloads bench-programs

# Two tasks at once would install and build the same files. Their sub-makes still run in parallel.
ifneq ($(filter $(TASKS),$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif
SUBMAKE_FLAGS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

# The system's interpreter, because it is the one that sees the python3-* packages.
PYTHON := /usr/bin/python3

# Where scripts/setup puts the programs that it does not install for the whole system.
export PATH := $(PATH):$(CURDIR)/.tools/bin

SHOP    := $(BUILD)/demo/Shop.dll
SERVICE := $(BUILD)/workloads/service/Service.dll
PEER    := $(BUILD)/bench/traceevent/CountSamples.dll

# The touch is for a build that finds nothing to do, which leaves the old date.
define dotnet_rule
$(1): $(wildcard $(2)/*.cs $(2)/*.csproj) tests/Directory.Build.props
	scripts/with-dotnet dotnet build $(2) --configuration Release --output $$(@D) \
	    --artifacts-path $(BUILD)/dotnet --disable-build-servers --verbosity quiet
	@touch $$@
endef
$(eval $(call dotnet_rule,$(SHOP),tests/workloads/shop))
$(eval $(call dotnet_rule,$(SERVICE),tests/workloads/service))
$(eval $(call dotnet_rule,$(PEER),tests/bench/traceevent))

NATIVE    := $(BUILD)/workloads/native
OPTIMISED := $(BUILD)/workloads/optimised
ODDITIES  := $(BUILD)/workloads/oddities
DENY_PERF := $(BUILD)/workloads/deny_perf
PRELOADS  := $(BUILD)/workloads/stuck_dns.so $(BUILD)/workloads/faults.so
PRELOADS  += $(BUILD)/workloads/stepped_clock.so
JAVA      := $(BUILD)/workloads/workload/Split.class
ERLANG    := $(BUILD)/workloads/split.beam

# Not CFLAGS: the tests rely on every function keeping its frame.
WORKLOAD_FLAGS = -O0 -g -D_GNU_SOURCE -pthread -fno-omit-frame-pointer -Wall -Wextra \
    $(filter -Werror,$(CFLAGS))

# The same program as a distribution would build it.
$(OPTIMISED): WORKLOAD_FLAGS += -O2 -fomit-frame-pointer

$(NATIVE) $(OPTIMISED): $(wildcard tests/workloads/native/*)
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS) -fno-exceptions -Wl,--build-id -o $@ $(filter-out %.h,$^)

$(ODDITIES): tests/workloads/tools/oddities.c $(wildcard tests/workloads/native/*)
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS) -no-pie -o $@ $< tests/workloads/native/work.c \
	    tests/workloads/native/slots.c

$(PRELOADS): $(BUILD)/workloads/%.so: tests/workloads/tools/%.c
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE $(WARNINGS) -O2 -shared -fPIC -o $@ $< -ldl

$(DENY_PERF): tests/workloads/tools/deny_perf.c
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS) -o $@ $<

$(JAVA): $(wildcard tests/workloads/jvm/*.java)
	javac -Xlint:all -Werror -d $(BUILD)/workloads $^

$(ERLANG): tests/workloads/erlang/split.erl
	@mkdir -p $(@D)
	erlc -Wall -Werror -o $(@D) $<

# The tests of a runtime that is missing say so.
if_found = $(if $(shell PATH="$(PATH)" command -v $(1)),$(2))

# Each adds to SDK_WORKLOADS, PACKAGE_FILES and LINTS.
include $(wildcard sdk/*/sdk.mk)
.PHONY: $(LINTS)

packages:
	@scripts/setup test
	@$(MAKE) $(SUBMAKE_FLAGS) $(PACKAGE_FILES)

# The real reader of two formats, and the viewer's peer.
.PHONY: speedscope
speedscope:
	@$(call npm_install,.tools/speedscope,speedscope@1.25.0)

workloads: $(call if_found,npm,speedscope)
workloads: $(SDK_WORKLOADS) $(SHOP) $(SERVICE) $(NATIVE) $(OPTIMISED) $(ODDITIES) $(DENY_PERF) \
    $(PRELOADS) $(call if_found,javac,$(JAVA)) $(call if_found,erlc,$(ERLANG))

# The shop needs a .NET SDK, which is installed only when asked for.
demo:
	@scripts/setup $(if $(filter dotnet,$(RUNTIME)),dotnet,build)
	@if [ '$(RUNTIME)' != native ] && scripts/find-dotnet sdk >/dev/null; then \
	    shop=$(SHOP) launcher=scripts/with-dotnet; else shop= launcher=; fi; \
	$(MAKE) $(SUBMAKE_FLAGS) all $$shop && \
	exec $$launcher $(BUILD)/flametap demo $(if $(RUNTIME),--runtime $(RUNTIME))

run_e2e = TEST_BINARY=$(1)/flametap scripts/with-dotnet $(PYTHON) tests/e2e/run.py $(ONLY)

test:
	@scripts/setup test
	@$(MAKE) $(SUBMAKE_FLAGS) all unit-programs workloads
	@$(MAKE) --no-print-directory unit
	$(call run_e2e,$(BUILD))

windows: export WINDOW_CHANGES := 1000
windows: ONLY ?= test_window_changes
e2e windows:
	@scripts/setup test
	@$(MAKE) $(SUBMAKE_FLAGS) all workloads
	$(call run_e2e,$(BUILD))

include scripts/instrumented.mk tests/fuzz/fuzz.mk

# tests/bench/NAME.c is one program.
BENCH_PROGRAMS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/bench/*.c))

bench-programs: $(BENCH_PROGRAMS)
$(BENCH_PROGRAMS:$(BUILD)/%=$(BUILD)/obj/tests/%.o): | $(GENERATED)
$(BENCH_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/tests/%.o $(call archives,$(bridge_USES))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

bench:
	@scripts/setup bench
	@$(MAKE) $(SUBMAKE_FLAGS) all bench-programs $(SERVICE) $(NATIVE) $(OPTIMISED) $(PEER) \
	    speedscope
	@TEST_BINARY=$(BUILD)/flametap PYTHONPATH=tests/e2e scripts/with-dotnet \
	    $(PYTHON) tests/bench $(if $(RUNS),--runs $(RUNS)) $(ONLY)

soak:
	@scripts/setup test
	@$(MAKE) $(SUBMAKE_FLAGS) all $(SERVICE)
	@TEST_BINARY=$(BUILD)/flametap PYTHONPATH=tests/e2e scripts/with-dotnet \
	    $(PYTHON) tests/soak/soak.py $(if $(MINUTES),--minutes $(MINUTES)) $(if $(IDLE),--idle $(IDLE))

sources = $(sort $(shell find $(FOLDERS) $(wildcard sdk) scripts tests -name '$(1)'))
C_FILES ?= $(call sources,*.[ch])
PYTHON_FILES = $(call sources,*.py)
TYPED_FILES = $(filter-out $(call sources,test_*.py),$(PYTHON_FILES))

lint:
	@scripts/setup lint
	@$(MAKE) --no-print-directory --keep-going $(filter-out $(SKIP),$(LINTS))

lint-format:
	@echo clang-format
	@clang-format --dry-run --Werror $(C_FILES) $(call sources,*.cpp)

# The SDK includes nothing of the bridge's but the version, and the other folders only those that they link.
sdk_USES := sdk
lint-includes:
	@echo includes
	@status=0; $(foreach folder,$(FOLDERS) sdk,grep -rnE --include='*.[ch]' \
	    '^ *# *include *["<](\.\./|($(subst $() ,|,$(filter-out $($(folder)_USES),$(FOLDERS) sdk tests)))/)' \
	    $(folder) | grep -vF core/version.h && status=1;) \
	[ $$status = 0 ] || { echo 'docs/architecture.md does not allow these' >&2; exit 1; }

# How many states the analyzer explores in one function. This is its own default.
TIDY_NODES ?= 225000

lint-tidy: $(GENERATED)
	@echo clang-tidy
	@printf '%s\n' $(filter %.c,$(C_FILES)) | \
	    xargs -P 2 -I {} clang-tidy --quiet {} -- $(COMPILE) -fno-caret-diagnostics \
	    -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES)

lint-warnings:
	@$(MAKE) $(SUBMAKE_FLAGS) --silent BUILD=$(BUILD)/werror CFLAGS='$(CFLAGS) -Werror' \
	    all unit-programs bench-programs $(patsubst $(BUILD)/%,$(BUILD)/werror/%,$(NATIVE) $(DENY_PERF))

lint-shell:
	shellcheck $(shell grep -rlE '^#!.*\<(ba)?sh$$' .ci scripts tests)

lint-python:
	$(PYTHON) -m flake8 $(PYTHON_FILES)
	$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy $(TYPED_FILES)

# These two compilers' warnings are errors in every build.
lint-java: $(JAVA)
lint-erlang: $(ERLANG)

lint-php:
	phpcs -q --standard=PSR12 $(call sources,*.php)

# SBCL's compiler is its linter: the second value says that it had a warning of any kind.
lint-lisp:
	@mkdir -p $(BUILD)/lisp
	@for file in $(call sources,*.lisp); do echo "sbcl $$file"; \
	    sbcl --noinform --non-interactive --no-userinit --eval "(exit :code (if (nth-value 1 \
	    (compile-file \"$$file\" :output-file \"$(abspath $(BUILD))/lisp/lint\" :verbose nil)) 1 0))" \
	    || exit 1; done

# The analyzers run in every build, with warnings as errors.
lint-csharp: workloads $(PEER)
	scripts/with-dotnet dotnet format whitespace tests --folder --verify-no-changes
