# lib/fuel/runtime is compiled to WebAssembly and embedded. bprof links it into modules itself, so
# this takes no linker and no C library, and none of CFLAGS.

FUEL_CC ?= $(BPF_CC) --target=wasm32 -mcpu=mvp -mbulk-memory -ffreestanding

$(BUILD)/lib/fuel/runtime/%.wasm: lib/fuel/runtime/%.c $(wildcard lib/fuel/runtime/*.h) \
		lib/wasm/fuel_abi.h mk/fuel.mk
	@mkdir -p $(@D)
	$(FUEL_CC) -std=gnu17 -Ilib -Wall -Wextra $(WERROR) -O2 -c -o $@ $<

$(BUILD)/lib/fuel/hosted.o: $(BUILD)/lib/fuel/runtime/hosted.wasm
$(BUILD)/lib/fuel/standalone.o: $(BUILD)/lib/fuel/runtime/wasi.wasm \
	$(BUILD)/lib/fuel/runtime/library.wasm
