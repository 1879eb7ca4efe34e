# Large real programs, their own test suites and a soak: minutes, so not part of `make test`.
.PHONY: test-long
test-long:
	@scripts/install-packages build test long
	@$(SUBMAKE) -s test-e2e TESTS='$(filter-out %/long_suites.py,$(wildcard tests/e2e/long_*.py))'
	@nice $(SUBMAKE) -s test-e2e TESTS='-n 0 tests/e2e/long_suites.py'
