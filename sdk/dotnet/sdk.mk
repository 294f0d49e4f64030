# The NuGet package, its example, and the program through which tests and benchmarks drive it.

NET_SDK     := $(BUILD)/workloads/dotnet
NET_DRIVER  := $(NET_SDK)/bin/Driver/release/Driver.dll
NET_PACKAGE := $(BUILD)/packages/Flametap.$(VERSION).nupkg
NET_OPTIONS := --configuration Release --artifacts-path $(NET_SDK) --disable-build-servers \
    --verbosity quiet -property:Version=$(VERSION)

# One build makes all three, because starting one takes longer than compiling.
$(NET_DRIVER): $(wildcard sdk/dotnet/*/*.cs sdk/dotnet/*/*.csproj tests/workloads/sdk/dotnet/*) \
    sdk/dotnet/Directory.Build.props tests/Directory.Build.props core/version.h
	scripts/with-dotnet dotnet build tests/workloads/sdk/dotnet $(NET_OPTIONS)
	@touch $@

$(NET_PACKAGE): $(NET_DRIVER) $(HELPER) $(HELPER_NOTICES) sdk/dotnet/README.md \
    sdk/dotnet/Flametap/Flametap.targets
	scripts/with-dotnet dotnet pack sdk/dotnet/Flametap $(NET_OPTIONS) --no-build --output $(@D) \
	    -property:Helper=$(abspath $(HELPER)) -property:HelperNotices=$(abspath $(HELPER_NOTICES))
	@touch $@

lint-dotnet-sdk:
	scripts/with-dotnet dotnet format whitespace sdk/dotnet --folder --verify-no-changes

bench-programs: $(NET_DRIVER)

SDK_WORKLOADS += $(NET_DRIVER) $(NET_PACKAGE)
PACKAGE_FILES += $(NET_PACKAGE)
LINTS += lint-dotnet-sdk
