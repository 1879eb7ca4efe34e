# The end-to-end tests, with a daemon and a client that nap at random places. It finds races.
.PHONY: test-jitter

test-jitter:
	@scripts/install-packages build test
	@$(SUBMAKE) -s BUILD=build/jitter JITTER=1 test-e2e

ifdef JITTER
JITTER_FLAGS := -finstrument-functions -finstrument-functions-exclude-file-list=.h
$(call objects,$(DAEMON_SOURCES) $(CLIENT_SOURCES)): OBJECT_FLAGS := $(JITTER_FLAGS)
$(PROGRAMS): $(call objects,tests/jitter/jitter.c)
endif
