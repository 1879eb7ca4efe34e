# Tests on other systems than this one. SYSTEM picks some, as in: make test-systems SYSTEM=qemu13
.PHONY: test-systems guest-programs

test-systems:
	@tests/systems/run $(BUILD)/systems $(SYSTEM)

# What an emulated system's tests profile. Compiling under emulation would be slow.
GUEST_SOURCES := $(wildcard tests/systems/*.c) \
	$(patsubst %,tests/programs/%.c,burner known lost puppet attach/servant attach/sleeper)

guest-programs: $(GUEST_SOURCES:%.c=$(BUILD)/guest/%)

$(BUILD)/guest/%: %.c
	@mkdir -p $(@D)
	$(CC) -O2 -g -pthread -D_GNU_SOURCE -Isrc -o $@ $< $(LDLIBS)

$(BUILD)/guest/tests/systems/service: LDLIBS := -lsystemd
