# The fuzzer: one program for all the targets of tests/fuzz. docs/testing.md describes it.

FUZZ_MOCKS   := client_run client_send dotnet_socket_connect engine_greet engine_mark sdk_desk_ask \
    getaddrinfo libcurl_load proc_read process_pattern_compile redis_socket_is_abandoned \
    redis_socket_open redis_socket_read redis_socket_write watchdog_guard
FUZZ_HELPERS := decoders/assembly decoders/code_transcript decoders/payloads decoders/transcript \
    decoders/writer session/elf_image session/rig session/sdk_rig
FUZZ_OBJECTS := $(call objects,tests/fuzz)
FUZZ_SAMPLES := $(BUILD)/seeds/plain.so $(BUILD)/seeds/guarded.so

# Coverage guides the fuzzer only through what clang has instrumented for it. `make fuzz` builds
# everything so. `make fuzz-quick` saves those minutes: it links what `make sanitize` has built.
# A check at each use of a pointer would take most of the time, so only the quick run has those.
FUZZ_CC     ?= clang
FUZZ_CFLAGS ?= -O0 -g -fsanitize-coverage=inline-8bit-counters,pc-table
FUZZ_GUIDED := -O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined \
    -fno-sanitize=null,alignment,object-size -fno-sanitize-recover=all
LIBFUZZER    = $(shell $(FUZZ_CC) --print-runtime-dir)/libclang_rt.fuzzer-$(shell uname -m).a

$(FUZZ_OBJECTS): $(BUILD)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(FUZZ_CC) $(COMPILE) $(FUZZ_CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/fuzzer: $(FUZZ_OBJECTS) $(FUZZ_HELPERS:%=$(BUILD)/obj/tests/unit/%.o) \
    $(call archives,$(bridge_USES)) | $(FUZZ_SAMPLES)
	$(CC) $(CFLAGS) $(LDFLAGS) $(FUZZ_MOCKS:%=-Wl,--wrap=%) -o $@ $^ $(LIBFUZZER) $(LIBS) \
	    -lcmocka -lstdc++

$(BUILD)/seeds/guarded.so: SAMPLE_FLAGS := -fcf-protection -Wl,-z,ibtplt,--no-eh-frame-hdr
$(FUZZ_SAMPLES): tests/fuzz/seeds/library.c
	@mkdir -p $(@D)
	cc -O1 -shared -fPIC -nostdlib $(SAMPLE_FLAGS) \
	    -Wl,--build-id,-z,noseparate-code,-z,norelro,-z,max-page-size=16 -o $@ $<

FUZZ_SECONDS ?= 600
FUZZ_RUNS    ?= 2000

fuzz:
	@scripts/setup fuzz
	@$(MAKE) $(SUBMAKE_FLAGS) BUILD=$(BUILD)/fuzz CC=$(FUZZ_CC) CFLAGS='$(FUZZ_GUIDED)' \
	    FUZZ_CFLAGS='$(FUZZ_GUIDED)' $(BUILD)/fuzz/fuzzer
	@tests/fuzz/run $(BUILD)/fuzz --seconds $(FUZZ_SECONDS) $(ONLY)

fuzz-quick:
	@scripts/setup fuzz
	@$(MAKE) $(SUBMAKE_FLAGS) $(SANITIZED) $(BUILD)/sanitize/fuzzer
	@tests/fuzz/run $(BUILD)/sanitize --runs $(FUZZ_RUNS) $(ONLY)
