# libflametap. It needs a C compiler and none of the bridge's libraries.
#
#   make libflametap
#   make install-libflametap [PREFIX=/usr/local] [LIBDIR=PREFIX/lib] [DESTDIR=]

LIBDIR  ?= $(PREFIX)/lib
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)

C_SDK         := $(BUILD)/sdk/c
C_SDK_SONAME  := libflametap.so.0
C_SDK_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out %/example.c,$(wildcard sdk/c/*.c)))
C_SDK_FILES   := $(C_SDK)/libflametap.a $(C_SDK)/$(C_SDK_SONAME)
C_SDK_COMPILE := -std=c17 -D_GNU_SOURCE -pthread -fno-omit-frame-pointer -I. $(WARNINGS)

.PHONY: libflametap install-libflametap
libflametap: $(C_SDK_FILES)

$(C_SDK_OBJECTS): $(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(C_SDK_COMPILE) $(CPPFLAGS) $(CFLAGS) -fPIC -fno-semantic-interposition -MD -MP -c -o $@ $<

$(C_SDK)/$(C_SDK_SONAME): $(C_SDK_OBJECTS) sdk/c/libflametap.map
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread -o $@ $(C_SDK_OBJECTS) \
	    -Wl,-soname,$(C_SDK_SONAME),--version-script,sdk/c/libflametap.map

# An archive has no version script. As one object, it can keep its own names to itself all the same.
$(C_SDK)/libflametap.a: $(C_SDK_OBJECTS)
	@mkdir -p $(@D)
	$(CC) -r -nostdlib -o $(@:.a=.o) $^
	$(OBJCOPY) --wildcard --keep-global-symbol='flametap_*' $(@:.a=.o)
	rm -f $@ && $(AR) rcs $@ $(@:.a=.o)

install-libflametap: $(C_SDK_FILES)
	install -d '$(DESTDIR)$(PREFIX)/include' '$(DESTDIR)$(LIBDIR)/pkgconfig'
	install -m 644 sdk/c/flametap.h '$(DESTDIR)$(PREFIX)/include'
	install -m 644 $(C_SDK_FILES) '$(DESTDIR)$(LIBDIR)'
	ln -sf $(C_SDK_SONAME) '$(DESTDIR)$(LIBDIR)/libflametap.so'
	sed 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(patsubst $(PREFIX)/%,$${prefix}/%,$(LIBDIR))|; s|@VERSION@|$(VERSION)|' \
	    sdk/c/flametap.pc.in >'$(DESTDIR)$(LIBDIR)/pkgconfig/flametap.pc'

C_SDK_NAME    := libflametap-$(VERSION)
C_SDK_PACKAGE := $(BUILD)/packages/$(C_SDK_NAME)-linux-$(shell uname -m).tar.gz

$(C_SDK_PACKAGE): $(C_SDK_FILES) $(HELPER) $(HELPER_NOTICES) $(wildcard sdk/c/*)
	rm -rf $(C_SDK)/$(C_SDK_NAME)
	$(MAKE) --no-print-directory install-libflametap DESTDIR=$(C_SDK) PREFIX=/$(C_SDK_NAME) \
	    LIBDIR=/$(C_SDK_NAME)/lib
	install -D -t $(C_SDK)/$(C_SDK_NAME)/bin $(HELPER)
	install -D -t $(C_SDK)/$(C_SDK_NAME)/share/doc/libflametap -m 644 sdk/c/README.md \
	    sdk/c/example.c $(HELPER_NOTICES)
	@mkdir -p $(@D)
	tar -czf $@ -C $(C_SDK) --owner=0 --group=0 $(C_SDK_NAME)

PACKAGE_FILES += $(C_SDK_PACKAGE)

# What the tests and the benchmarks run.

WORKS        := $(BUILD)/workloads/libworks.so
WORKS_SOURCE := tests/workloads/sdk/c/works.c tests/workloads/native/work.c
C_SDK_DRIVER := $(C_SDK)/driver

$(WORKS): $(WORKS_SOURCE)
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS) -shared -fPIC -o $@ $^

$(C_SDK_DRIVER): $(wildcard tests/workloads/sdk/c/*) $(WORKS_SOURCE) $(C_SDK)/libflametap.a
	$(CC) $(C_SDK_COMPILE) -Isdk/c $(CFLAGS) -O0 -o $@ $(filter-out %.h,$^)

# So that it is also built with the sanitizers.
unit-programs: $(C_SDK_DRIVER)
bench-programs: $(C_SDK_DRIVER) $(HELPER)
lint-tidy: CPPFLAGS += -isystem sdk/c

SDK_WORKLOADS += $(WORKS) $(C_SDK_PACKAGE) $(C_SDK_DRIVER)
