# The agent needs Mono's headers to build, and nothing of Mono's to run.
MONO_INCLUDE ?= /usr/include/mono-2.0
MONO_MODULE := libmono-profiler-tapline.so

ifeq ($(wildcard $(MONO_INCLUDE)/mono/metadata/profiler-events.h),)
AGENT_SOURCES := $(filter-out src/agent/mono/%,$(AGENT_SOURCES))

.PHONY: without-mono
all: without-mono
without-mono:
	@echo "Mono support is left out: no headers in $(MONO_INCLUDE)." \
		"Install libmono-2.0-dev, or set MONO_INCLUDE."
else
LANGUAGE += -isystem $(MONO_INCLUDE)

# The name under which `mono --profile=tapline` looks for the agent.
all: $(BUILD)/lib/$(MONO_MODULE)
$(BUILD)/lib/$(MONO_MODULE): | $(AGENT)
	ln -sf tapline/$(notdir $(AGENT)) $@

.PHONY: install-mono
install: install-mono
install-mono:
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/tapline" src/agent/api/Tapline.cs
	install -d "$(DESTDIR)$(PREFIX)/lib"
	ln -sf tapline/$(notdir $(AGENT)) "$(DESTDIR)$(PREFIX)/lib/$(MONO_MODULE)"
endif
