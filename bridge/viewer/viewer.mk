# The viewer. Its sources are what the browser loads, so building it in needs only gzip, od and sed.

VIEWER       := bridge/viewer
VIEWER_FILES := $(sort $(wildcard $(addprefix $(VIEWER)/,*.html *.css *.svg *.js */*.js)))

# The folders are there so that a file's removal counts as a change.
$(BUILD)/gen/page_files.c: $(VIEWER_FILES) $(sort $(dir $(VIEWER_FILES)))
	@mkdir -p $(@D)
	@echo embedding $(VIEWER)
	@{ echo '#include "bridge/server/page.h"'; \
	   echo 'const struct page_file page_files[] = {'; \
	   for file in $(VIEWER_FILES); do \
	       echo "{\"$${file#$(VIEWER)}\", (const unsigned char[]){"; \
	       od -An -v -tu1 $$file | sed 's/[0-9][0-9]*/&,/g'; \
	       echo "}, $$(wc -c <$$file), (const unsigned char[]){"; \
	       gzip -9n <$$file | od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g'; \
	       echo "}, $$(gzip -9n <$$file | wc -c)},"; \
	   done; \
	   echo '{0}};'; } >$@

$(BUILD)/gen/page_files.o: $(BUILD)/gen/page_files.c bridge/server/page.h
	$(CC) -I. $(CFLAGS) -c -o $@ $<

$(BUILD)/libbridge.a: $(BUILD)/gen/page_files.o

# The script of the flame graph that stands alone.
$(BUILD)/gen/flame_script.o: proto/flame.js
	@mkdir -p $(@D)
	@{ echo 'const unsigned char flame_script[] = {'; \
	   od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g'; echo '0};'; } >$(@:.o=.c)
	$(CC) $(CFLAGS) -c -o $@ $(@:.o=.c)

$(BUILD)/libproto.a: $(BUILD)/gen/flame_script.o

JS_TOOLS    := .tools/js
JS_PACKAGES := typescript@5.9.3 eslint@9.39.1 @eslint/js@9.39.1 globals@16.5.0 prettier@3.6.2
JS_BIN      := $(JS_TOOLS)/node_modules/.bin

.PHONY: js-tools lint-js format-js

# Takes a folder and packages, and installs them there unless it has just those.
npm_install = [ "$$(cat $(1)/installed 2>/dev/null)" = '$(2)' ] || { \
    echo 'setup: installing with npm into $(1): $(2)' >&2 && \
    mkdir -p $(1) && \
    npm install --prefix $(1) --no-save --no-package-lock --no-audit --no-fund \
        --ignore-scripts --loglevel error $(2) >/dev/null && \
    echo '$(2)' >$(1)/installed; }

js-tools:
	@$(call npm_install,$(JS_TOOLS),$(JS_PACKAGES))

PRETTIER = $(JS_BIN)/prettier --log-level warn --print-width 100 proto/flame.js \
           $(filter-out %.svg,$(VIEWER_FILES))

lint-js: js-tools
	$(JS_BIN)/tsc --project $(VIEWER)
	$(JS_BIN)/eslint --max-warnings 0 .
	@echo prettier
	@$(PRETTIER) --check

format-js: js-tools
	@$(PRETTIER) --write
