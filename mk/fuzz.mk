# `make fuzz` runs each target of tests/fuzz for ten minutes; FUZZ takes libFuzzer's options.
FUZZ ?= -max_total_time=600
FUZZERS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))

.PHONY: fuzz
fuzz:
	@scripts/install-packages build fuzz
	@$(SUBMAKE) -s BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g' \
		SANITIZE=address,undefined,fuzzer-no-link $(addprefix run-fuzzer-,$(FUZZERS))

.SECONDEXPANSION:
$(BUILD)/fuzz_%: $(call objects,tests/fuzz/fuzz_%.c tests/fuzz/fuzz.c) $$(SHARED_OBJECTS) $(RECORDS)/link
	$(LINK) -fsanitize=fuzzer $(DAEMON_LIBS)

$(BUILD)/fuzz_control: $$(call objects,$$(filter-out src/daemon/main.c,$$(DAEMON_SOURCES)))

run-fuzzer-%: $(BUILD)/fuzz_%
	@mkdir -p $(BUILD)/corpus/$*
	$< -timeout=20 -len_control=5 -artifact_prefix=$(BUILD)/$*- $(FUZZ) $(BUILD)/corpus/$* \
		$(wildcard tests/fuzz/seeds/$*) >$<.log 2>&1 || { tail -n 40 $<.log; exit 1; }
	@echo "$*: $$(tail -n 1 $<.log)"
