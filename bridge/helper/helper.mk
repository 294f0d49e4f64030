# `make helper` links the bridge's own objects once more, as the static program that SDKs carry.

HELPER         := $(BUILD)/flametap-helper
HELPER_NOTICES := $(BUILD)/helper/NOTICES.md

.PHONY: helper
helper: $(HELPER) $(HELPER_NOTICES)

# glibc warns of each call that would load a library at run time, such as getpwnam().
$(HELPER): $(BUILD)/obj/bridge/helper/main.o $(call archives,$(bridge_USES))
	$(CC) $(CFLAGS) $(LDFLAGS) -static-pie -s -Wl,--gc-sections,--fatal-warnings -o $@ $^ \
	    $(shell $(PKG_CONFIG) --static --libs libprotobuf-c liblz4 zlib jansson libelf 2>/dev/null) \
	    -liberty -pthread -lm

$(BUILD)/obj/bridge/helper/main.o: | $(GENERATED)

HELPER_HOLDS    := libc6 libelf-dev libiberty-dev libjansson-dev liblz4-dev \
                   libprotobuf-c-dev libxxhash-dev zlib1g-dev
HELPER_LICENCES := LGPL-2.1 LGPL-3 GPL-3

# The versions and the terms are those of the Debian packages that it was linked from.
$(HELPER_NOTICES): bridge/helper/NOTICES.md $(HELPER)
	@mkdir -p $(@D)
	@set -e; { cat $<; \
	   for package in $(HELPER_HOLDS); do \
	       dpkg-query --show --showformat '\n## $${source:Package} $${source:Version}\n\n' $$package; \
	       sed 's/^./    &/' /usr/share/doc/$$package/copyright; \
	   done; \
	   for licence in $(HELPER_LICENCES); do \
	       printf '\n## %s\n\n' $$licence; \
	       sed 's/^./    &/' /usr/share/common-licenses/$$licence; \
	   done; } >$@
