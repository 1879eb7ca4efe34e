# The tarball that runs from wherever it is unpacked. RELEASE_ROOT keeps its build root for reuse.
.PHONY: release test-release

release:
	@packaging/release/make tapline-$(VERSION) $(BUILD) $(call quote,$(RELEASE_ROOT))

# In one process, so that each root is made once.
test-release: release
	@scripts/install-packages build test roots
	PYTHONPATH=tests/e2e $(PYTEST) -n 0 tests/release $(RELEASE_TESTS)
