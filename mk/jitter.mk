# The end-to-end tests, with a daemon and a client that nap at random places. It finds races.
.PHONY: test-jitter

test-jitter:
	@scripts/install-packages build test
	@$(SUBMAKE) -s BUILD=build/jitter JITTER=1 test-e2e

ifdef JITTER
$(call objects,$(DAEMON_SOURCES) $(CLIENT_SOURCES)): CFLAGS += -finstrument-functions \
	-finstrument-functions-exclude-file-list=.h
$(PROGRAMS): $(call objects,tests/jitter/jitter.c)
endif
