WORKS := $(BUILD)/workloads/libworks.so

$(WORKS): tests/workloads/sdk/c/works.c tests/workloads/native/work.c
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS) -shared -fPIC -o $@ $^

SDK_WORKLOADS += $(WORKS)
