# Installing and packaging. docs/install.md describes it.
#
#   make install|uninstall [PREFIX=/usr/local] [SYSCONFDIR=PREFIX/etc] [DESTDIR=]
#   make dist   the source, from a git checkout
#   make deb    a Debian package of that
#   make systems [ONLY=way]   as root: each way of installing, in a minimal Debian of its own

PREFIX     ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr,$(PREFIX)),,$(PREFIX))/etc

# It writes the man page and the completions. When cross-compiling, name one that runs here.
NATIVE_FLAMETAP ?= $(BUILD)/flametap

# With all that its pages link to.
MANUAL  := README.md $(wildcard docs/* sdk/*/README.md) proto/flametap.proto proto/recording.proto \
           sdk/c/flametap.h sdk/c/example.c $(wildcard sdk/lisp/*.lisp) sdk/node/examples/opentelemetry.js
WRITTEN := man:share/man/man1/flametap.1 bash:share/bash-completion/completions/flametap \
           zsh:share/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)/_flametap \
           fish:share/fish/vendor_completions.d/flametap.fish
UNIT_FILE := lib/systemd/system/flametap.service
ROOT       = $(DESTDIR)$(PREFIX)

.PHONY: install uninstall dist deb systems

# Settings that are there already are kept, by both.
install: $(BUILD)/flametap $(NATIVE_FLAMETAP)
	install -D $(BUILD)/flametap '$(ROOT)/bin/flametap'
	set -e; for each in $(WRITTEN); do \
	    install -D -m 644 /dev/null '$(ROOT)'/$${each#*:}; \
	    $(NATIVE_FLAMETAP) --help $${each%:*} >'$(ROOT)'/$${each#*:}; done
	set -e; for each in $(MANUAL); do install -D -m 644 $$each '$(ROOT)'/share/doc/flametap/$$each; done
	install -D -m 644 -t '$(ROOT)/share/flametap' sdk/lisp/perf-map.lisp
	install -D -m 644 /dev/null '$(ROOT)/$(UNIT_FILE)'
	sed 's|@PREFIX@|$(PREFIX)|; s|@SYSCONFDIR@|$(SYSCONFDIR)|' packaging/flametap.service \
	    >'$(ROOT)/$(UNIT_FILE)'
	test -e '$(DESTDIR)$(SYSCONFDIR)/flametap.conf' || \
	    install -D -m 644 -t '$(DESTDIR)$(SYSCONFDIR)' packaging/flametap.conf

uninstall:
	for each in bin/flametap $(WRITTEN) $(UNIT_FILE); do rm -f '$(ROOT)'/$${each#*:}; done
	rm -rf '$(ROOT)/share/doc/flametap' '$(ROOT)/share/flametap'
	! cmp -s packaging/flametap.conf '$(DESTDIR)$(SYSCONFDIR)/flametap.conf' || \
	    rm '$(DESTDIR)$(SYSCONFDIR)/flametap.conf'

SOURCE := $(BUILD)/packages/flametap-$(VERSION).tar.gz

dist:
	@mkdir -p $(dir $(SOURCE))
	git archive --prefix=flametap-$(VERSION)/ --output=$(SOURCE) HEAD

deb: dist
	@scripts/setup deb
	rm -rf $(BUILD)/deb && mkdir $(BUILD)/deb && tar -xf $(SOURCE) -C $(BUILD)/deb
	cd $(BUILD)/deb/flametap-$(VERSION) && cp -r packaging/debian . && \
	    env -u MAKEFLAGS -u CFLAGS dpkg-buildpackage --build=binary --no-sign
	lintian --fail-on error,warning $(BUILD)/deb/*.changes
	cp $(BUILD)/deb/flametap_*.deb $(BUILD)/packages

systems: $(if $(filter package,$(or $(ONLY),package)),deb,dist)
	@scripts/setup systems
	tests/systems/run $(BUILD)/systems $(ONLY)
