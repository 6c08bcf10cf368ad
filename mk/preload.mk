# Each folder in lib/preload becomes a shared object, which lib/NAME/NAME.c embeds. They run inside
# the user's program, so they take none of CFLAGS: no sanitizer, and nothing that only glibc has.

PRELOADS := $(patsubst lib/preload/%/,%,$(wildcard lib/preload/*/))
PRELOAD_FLAGS := -O2 -g1 $(ANYWHERE) -fPIC -shared -fno-plt -fvisibility=hidden -ftls-model=initial-exec \
	-fasynchronous-unwind-tables -U_FORTIFY_SOURCE -Wl,-z,now,-z,nodelete,-z,defs

define preload_rules
$(BUILD)/lib/$1/$1.o: $(BUILD)/lib/preload/$1.so
$(BUILD)/lib/preload/$1.so: $(wildcard lib/preload/$1/* lib/preload/*.h) mk/preload.mk | $(CHOICE)
	@mkdir -p $$(@D)
	$$(CC) $$(LANGUAGE) $$(WARNINGS) $$(CPPFLAGS) $$(PRELOAD_FLAGS) $$(LDFLAGS) -o $$@ \
		$$(filter %.c %.S,$$^) -pthread -ldl
endef

$(foreach name,$(PRELOADS),$(eval $(call preload_rules,$(name))))
