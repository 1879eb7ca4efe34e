# This code runs in the middle of a system call of the program's, which keeps the vector registers.
$(BUILD)/agent/src/agent/core/continuation_x86_64.o: private AGENT_FLAGS += -mgeneral-regs-only
# Only a tracer refers to it.
AGENT_LINKER += -Wl,-u,continuation_code
