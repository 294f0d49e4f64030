# The tests again, on builds that watch themselves. Each takes ONLY, as `make e2e` does.
#
#   make sanitize   under the address and undefined-behaviour sanitizers
#   make faults     likewise, the tests that fail each allocation and system call, in full
#   make races      the end-to-end tests under the thread sanitizer
#   make coverage   fails if they run under 90% of the lines of decoders/, session/ or proto/

SANITIZED := BUILD=$(BUILD)/sanitize \
    CFLAGS='-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all'
RACING    := BUILD=$(BUILD)/races CFLAGS='-O1 -g -fsanitize=thread'
COVERED   := BUILD=$(BUILD)/coverage CFLAGS='-O1 -g --coverage -fno-inline'

# Takes the folder, the variables of the build, and its goals. The workloads stay plain.
define build_instrumented
@scripts/setup test
@$(MAKE) $(SUBMAKE_FLAGS) workloads
@$(MAKE) $(SUBMAKE_FLAGS) $(2) all $(C_SDK_DRIVER:$(BUILD)/%=$(BUILD)/$(1)/%) $(3)
@ln -sf ../demo ../workloads $(BUILD)/$(1)/
endef

# The default status of a finding is 1, which a test of a failure would take for success.
sanitize faults races coverage: export TEST_SANITIZED := 1
sanitize faults: export ASAN_OPTIONS := exitcode=99:detect_stack_use_after_return=1
sanitize faults: export UBSAN_OPTIONS := exitcode=99:print_stacktrace=1
races: export TEST_RACES := 1
races: export TSAN_OPTIONS := exitcode=99:halt_on_error=1:atexit_sleep_ms=0:second_deadlock_stack=1

sanitize:
	$(call build_instrumented,sanitize,$(SANITIZED),unit-programs)
	@$(MAKE) --no-print-directory $(SANITIZED) unit
	$(call run_e2e,$(BUILD)/sanitize)

faults: export FAULTS := all
faults: ONLY ?= test_faults
faults:
	$(call build_instrumented,sanitize,$(SANITIZED))
	$(call run_e2e,$(BUILD)/sanitize)

# This sanitizer needs to know where memory may be, and must itself be the one to allocate. Also
# left out are tests that need random addresses, a service of ours without it, or many times its speed.
races:
	$(call build_instrumented,races,$(RACING))
	setarch --addr-no-randomize env $(call run_e2e,$(BUILD)/races) -test_faults \
	    -test_a_rest_leaves_no_event -test_without_dotnet_it_shows -test_floods_and_large \
	    -100000_switches -test_the_rate_falls_under_load

# Writing the counts is itself a call that can fail, a file that is made, and for a process of another
# user a complaint. The tests that would mind are left out.
coverage: export GCOV_ERROR_FILE := /dev/null
coverage:
	@scripts/setup coverage
	$(call build_instrumented,coverage,$(COVERED),unit-programs)
	@find $(BUILD)/coverage -name '*.gcda' -delete
	@$(MAKE) --no-print-directory $(COVERED) unit
	$(call run_e2e,$(BUILD)/coverage) -test_faults -test_no_file_is_created \
	    -test_ps_fails_for_a_process -test_another_users_process_is_refused \
	    -test_a_socket_that_we_may_not_use
	@$(MAKE) --no-print-directory coverage-report

.PHONY: coverage-report
coverage-report:
	@status=0; for folder in decoders session proto; do printf '%-10s' $$folder/; \
	    gcovr $(BUILD)/coverage/obj/$$folder --filter $$folder/ --fail-under-line 90 \
	        --gcov-ignore-parse-errors --txt $(BUILD)/coverage/$$folder.txt || status=1; \
	    awk '$$1 == "TOTAL" { print $$4, "of", $$2, "lines" }' $(BUILD)/coverage/$$folder.txt; \
	done; echo 'the lines that did not run are in $(BUILD)/coverage/*.txt'; exit $$status
