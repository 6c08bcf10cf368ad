# The benchmarks' large profiles come from this. `make check` builds it, so that it keeps building.
$(BUILD)/tests/bench/large: %: %.o $(BUILD)/internal.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

check: $(BUILD)/tests/bench/large
-include $(BUILD)/tests/bench/large.d
