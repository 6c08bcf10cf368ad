VERSION := 0.1.0

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
BUILD ?= build
BPF_CC ?= clang
PYTHON ?= /usr/bin/python3
FUZZ_SECONDS ?= 60
# Tests at a time. With 2 they take two thirds as long, but now and then one starves another.
TEST_JOBS ?= 0

CFLAGS ?= -O2 -g
# Empty it if a newer compiler finds something new to say.
WERROR ?= -Werror

LANGUAGE := -std=gnu17 -D_GNU_SOURCE -DBPROF_VERSION='"$(VERSION)"' -Ilib -Iinclude
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(WERROR)
LIBRARIES := -ldw -lelf -lzstd -ldeflate -llzma -lxxhash -lbpf -lZydis -liberty -lncursesw -lm -pthread
BPF_LANGUAGE := -target bpf -Ilib -idirafter /usr/include/$(shell $(CC) -print-multiarch)
PYTEST := BPROF_BUILD=$(abspath $(BUILD)) $(PYTHON) -B -m pytest
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all

BPF_SOURCES := $(wildcard lib/*/*.bpf.c)
LIB_SOURCES := $(filter-out $(BPF_SOURCES) lib/client/%,$(wildcard lib/*/*.c))
CMD_SOURCES := $(wildcard cmd/*.c)
UNIT_SOURCES := $(wildcard tests/unit/*.c)
FUZZ_SOURCES := $(wildcard tests/fuzz/*.c)
OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(LIB_SOURCES) $(CMD_SOURCES) $(UNIT_SOURCES) $(FUZZ_SOURCES) $(BPF_SOURCES))
MAN_PAGES := $(wildcard man/*.[1-9])
UNIT_TESTS := $(UNIT_SOURCES:%.c=$(BUILD)/%)
FUZZERS := $(FUZZ_SOURCES:%.c=$(BUILD)/%)

.PHONY: all unit-tests fuzz-targets sanitized fuzzers check fuzz lint format install uninstall clean
.DELETE_ON_ERROR:
.SECONDARY: $(OBJECTS)

all: $(BUILD)/bprof

$(BUILD)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -Wa,-I$(BUILD)/lib -Wa,-Ilib -MMD -MP -c -o $@ $<

$(BUILD)/%.bpf.o: %.bpf.c Makefile
	@mkdir -p $(@D)
	$(BPF_CC) $(BPF_LANGUAGE) -Wall -Wextra $(WERROR) -O2 -g -MMD -MP -c -o $@ $<

# Each BPF object is embedded in the file that loads it.
$(BPF_SOURCES:%.bpf.c=$(BUILD)/%.o): %.o: %.bpf.o

$(BUILD)/internal.a: $(LIB_SOURCES:%.c=$(BUILD)/%.o)
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/bprof: $(CMD_SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/internal.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

$(UNIT_TESTS): %: %.o $(BUILD)/internal.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) -lcmocka

$(FUZZERS): %: %.o $(BUILD)/internal.a
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LIBRARIES)

unit-tests: $(UNIT_TESTS)
fuzz-targets: $(FUZZERS)

sanitized:
	$(MAKE) BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g $(SANITIZERS)' all unit-tests

fuzzers:
	$(MAKE) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g $(SANITIZERS) -fsanitize=fuzzer-no-link' \
		fuzz-targets

check: all sanitized fuzzers
	$(PYTEST) -n $(TEST_JOBS) --dist loadgroup $(TESTS)

fuzz: all sanitized fuzzers
	FUZZ_SECONDS=$(FUZZ_SECONDS) $(PYTEST) tests/test_fuzzing.py

lint:
	scripts/lint $(LANGUAGE)

format:
	scripts/lint --fix

install: all
	install -D -m 755 $(BUILD)/bprof '$(DESTDIR)$(BINDIR)/bprof'
	for page in $(notdir $(MAN_PAGES)); do \
		install -D -m 644 man/$$page '$(DESTDIR)$(MANDIR)'/man$${page##*.}/$$page || exit; \
	done

uninstall:
	rm -f '$(DESTDIR)$(BINDIR)/bprof'
	for page in $(notdir $(MAN_PAGES)); do rm -f '$(DESTDIR)$(MANDIR)'/man$${page##*.}/$$page; done

clean:
	rm -rf $(BUILD)

include $(wildcard mk/*.mk)
-include $(OBJECTS:.o=.d)
