# Tests on other systems than this one. SYSTEM picks some, as in: make test-systems SYSTEM=qemu13
.PHONY: test-systems guest-programs

test-systems:
	@tests/systems/run $(BUILD)/systems $(SYSTEM)

# What an emulated system's tests profile. Compiling under emulation would be slow.
GUEST_PROGRAMS := burner known lost puppet attach/servant attach/sleeper \
	systems/names_tracer systems/service

guest-programs: $(addprefix $(BUILD)/guest/,$(GUEST_PROGRAMS))

$(BUILD)/guest/%: tests/programs/%.c
	@mkdir -p $(@D)
	$(CC) -O2 -g -pthread -D_GNU_SOURCE -Isrc -o $@ $< -ldl -lrt $(LDLIBS)

$(BUILD)/guest/systems/service: LDLIBS := -lsystemd
