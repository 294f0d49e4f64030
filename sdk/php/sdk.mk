# The Composer package, as an archive for a repository of the type "artifact".

PHP_SDK_VERSION := $(shell sed -n 's/.*"version": "\(.*\)".*/\1/p' sdk/php/composer.json)
PHP_PACKAGE := $(BUILD)/packages/flametap-php-$(PHP_SDK_VERSION).zip

$(PHP_PACKAGE): $(wildcard sdk/php/*.* sdk/php/*/*.php)
	@rm -f $@
	COMPOSER_ALLOW_SUPERUSER=1 COMPOSER_DISABLE_NETWORK=1 COMPOSER_HOME=$(abspath $(BUILD))/composer \
	    composer archive --quiet --no-interaction --working-dir sdk/php --format zip \
	    --dir $(abspath $(@D)) --file $(basename $(@F))

SDK_WORKLOADS += $(call if_found,composer,$(PHP_PACKAGE))
PACKAGE_FILES += $(PHP_PACKAGE)
