# The agent needs Mono's headers to build, and nothing of Mono's to run.
MONO_INCLUDE ?= /usr/include/mono-2.0
MONO_MODULE := libmono-profiler-tapline.so
# Of their text, because a package gives its files the time at which it was built.
MONO_CHECKSUM := $(shell cd $(call quote,$(MONO_INCLUDE))/mono 2>/dev/null && \
	test -f metadata/profiler-events.h && cat */*.h | cksum)

ifeq ($(MONO_CHECKSUM),)
AGENT_SOURCES := $(filter-out src/agent/mono/%,$(AGENT_SOURCES))

.PHONY: without-mono
all: without-mono
without-mono:
	@$(RM) $(BUILD)/lib/$(MONO_MODULE)
	@echo "Mono support is left out: no headers in" $(call quote,$(MONO_INCLUDE)). \
		"Install libmono-2.0-dev, or set MONO_INCLUDE."
else
AGENT_SOURCES := $(filter-out src/agent/without_mono.c,$(AGENT_SOURCES))
MONO_FLAGS := -isystem $(call quote,$(MONO_INCLUDE))

# The name under which `mono --profile=tapline` looks for the agent.
all: $(BUILD)/lib/$(MONO_MODULE)
$(BUILD)/lib/$(MONO_MODULE): | $(AGENT)
	ln -sf tapline/$(notdir $(AGENT)) $@

.PHONY: install-mono
install: install-mono
install-mono:
	install -D -m 644 -t $(INSTALLED)/share/tapline src/agent/api/Tapline.cs
	install -d $(INSTALLED)/lib
	ln -sf tapline/$(notdir $(AGENT)) $(INSTALLED)/lib/$(MONO_MODULE)
endif
