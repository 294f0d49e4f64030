# The Node SDK. Its sources are what is installed, so its package only adds the helper to them.

NODE_SDK     := sdk/node
NODE_FILES   := $(wildcard $(addprefix $(NODE_SDK)/,*.json *.md *.ts lib/*.js examples/*js))
NODE_VERSION := $(shell sed -n 's/^  "version": "\(.*\)",$$/\1/p' $(NODE_SDK)/package.json)
NODE_PACKAGE := $(BUILD)/packages/flametap-$(NODE_VERSION).tgz
NODE_STAGE   := $(BUILD)/node/package

$(NODE_PACKAGE): $(NODE_FILES) $(HELPER) $(HELPER_NOTICES)
	@rm -rf $(NODE_STAGE)
	@mkdir -p $(NODE_STAGE) $(@D)
	@cp -r $(NODE_SDK)/. $(NODE_STAGE)
	@install -D $(HELPER) $(NODE_STAGE)/bin/$$(node -p process.arch)/flametap-helper
	@cp $(HELPER_NOTICES) $(NODE_STAGE)/bin/
	npm pack --loglevel error --pack-destination $(@D) $(abspath $(NODE_STAGE))

# For the example and the type checker. The package itself needs none of them.
NODE_TOOLS    := .tools/node
NODE_PACKAGES := @opentelemetry/api@1.9.0 @opentelemetry/sdk-trace-base@2.12.2 \
    @opentelemetry/context-async-hooks@2.12.2 @types/node@20.19.25

.PHONY: node-tools format-node

node-tools:
	@$(call npm_install,$(NODE_TOOLS),$(NODE_PACKAGES))

NODE_PRETTIER = $(JS_BIN)/prettier --log-level warn --print-width 100 \
    $(filter-out %.md,$(NODE_FILES)) tests/workloads/sdk/node

# lint-js runs eslint on these files too.
lint-node: js-tools node-tools
	$(JS_BIN)/tsc --project $(NODE_SDK)
	@echo prettier
	@$(NODE_PRETTIER) --check

format-node: js-tools
	@$(NODE_PRETTIER) --write

SDK_WORKLOADS += $(call if_found,npm,$(NODE_PACKAGE) node-tools)
PACKAGE_FILES += $(NODE_PACKAGE)
LINTS += lint-node
