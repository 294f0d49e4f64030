# `make` builds build/flametap and installs nothing. `make demo`, `make test` and `make bench`
# first install what they lack; they are in scripts/tasks.mk.

BUILD    ?= build
CFLAGS   ?= -O2 -g
PKG_CONFIG ?= pkg-config
VERSION  := $(shell sed -n 's/.*FLAMETAP_VERSION "\(.*\)"/\1/p' core/version.h)
PACKAGES := libwebsockets libprotobuf-c liblz4 zlib jansson libelf openssl

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
            -Wundef -Wpointer-arith -Wno-missing-field-initializers
COMPILE  = -std=c17 -D_GNU_SOURCE -pthread -fno-omit-frame-pointer -I. -isystem $(BUILD)/gen \
           $(WARNINGS) $(shell $(PKG_CONFIG) --cflags $(PACKAGES) 2>/dev/null) $(CPPFLAGS)
LIBS     = -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(PACKAGES) 2>/dev/null) -lhiredis -liberty \
           -pthread -ldl -lm

# Two programs and a sample library.
NOT_LINKED := bridge/main.c bridge/helper/main.c tests/fuzz/seeds/%
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out $(NOT_LINKED),$(wildcard $(1)/*.c $(1)/*/*.c)))
archives = $(patsubst %,$(BUILD)/lib%.a,$(1))

SCHEMAS   := $(wildcard proto/*.proto)
GENERATED := $(patsubst %.proto,$(BUILD)/gen/%.pb-c.c,$(SCHEMAS))

# Each folder links against only the folders that it may include.
core_USES     := core
decoders_USES := decoders core
session_USES  := session decoders core
proto_USES    := proto core
bridge_USES   := bridge session decoders proto core
FOLDERS       := core decoders session proto bridge

.PHONY: all unit unit-programs libraries clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/flametap

libraries:
	@$(PKG_CONFIG) --exists $(PACKAGES) libxxhash hiredis libcurl && command -v protoc-c >/dev/null || { \
	    echo "cannot build: libraries are missing; run scripts/setup build" >&2; exit 1; }

$(BUILD)/flametap: $(BUILD)/obj/bridge/main.o $(call archives,$(bridge_USES))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/obj/%.o: %.c | libraries
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/gen/%.pb-c.c $(BUILD)/gen/%.pb-c.h: %.proto | libraries
	@mkdir -p $(BUILD)/gen
	protoc-c --c_out=$(BUILD)/gen $<

$(BUILD)/gen/%.o: $(BUILD)/gen/%.c
	$(CC) -I$(BUILD)/gen $(CFLAGS) -c -o $@ $<

# One schema imports another.
$(GENERATED:.c=.o): $(GENERATED)

$(call objects,proto) $(call objects,bridge) $(BUILD)/obj/bridge/main.o: | $(GENERATED)
$(BUILD)/libproto.a: $(GENERATED:.c=.o)

$(BUILD)/lib%.a:
	@mkdir -p $(@D)
	rm -f $@ && $(AR) rcs $@ $^

# tests/unit/FOLDER/test_*.c is one cmocka program; the other files beside it are its helpers.
define folder_rules
$(BUILD)/lib$(1).a: $(call objects,$(1))
$(BUILD)/unit/$(1)/%: $(BUILD)/obj/tests/unit/$(1)/%.o \
        $(filter-out $(BUILD)/obj/tests/unit/$(1)/test_%,$(call objects,tests/unit/$(1))) \
        $(call archives,$($(1)_USES))
	@mkdir -p $$(@D)
	$$(CC) $$(CFLAGS) $$(LDFLAGS) -o $$@ $$^ $$(LIBS) -lcmocka
endef
$(foreach folder,$(FOLDERS),$(eval $(call folder_rules,$(folder))))
$(call objects,tests/unit/proto) $(call objects,tests/unit/bridge): | $(GENERATED)

UNIT ?= $(FOLDERS)
UNIT_PROGRAMS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard $(UNIT:%=tests/unit/%/test_*.c)))

unit-programs: $(UNIT_PROGRAMS)
unit: unit-programs
	@status=0; for program in $(UNIT_PROGRAMS); do $$program || status=1; done; exit $$status

clean:
	rm -rf $(BUILD)

include bridge/viewer/viewer.mk bridge/helper/helper.mk packaging/install.mk
-include scripts/tasks.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
