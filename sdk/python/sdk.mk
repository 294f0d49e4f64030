# The wheel. It is built from a copy, because setuptools writes beside the source.

PYTHON_SDK_VERSION := $(shell cut -d '"' -f 2 sdk/python/flametap/_version.py)
WHEEL := $(BUILD)/packages/flametap-$(PYTHON_SDK_VERSION)-py3-none-any.whl

$(WHEEL): $(wildcard sdk/python/flametap/*.py) sdk/python/pyproject.toml sdk/python/README.md
	@rm -rf $(BUILD)/sdk/python && mkdir -p $(BUILD)/sdk && cp -r sdk/python $(BUILD)/sdk/
	$(PYTHON) -m pip wheel --quiet --no-index --no-deps --no-build-isolation --no-cache-dir \
	    --wheel-dir $(@D) $(abspath $(BUILD))/sdk/python

SDK_WORKLOADS += $(WHEEL)
PACKAGE_FILES += $(WHEEL)
