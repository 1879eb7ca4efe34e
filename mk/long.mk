# Large real programs and a soak: minutes, so not part of `make test`.
.PHONY: test-long
test-long:
	@scripts/install-packages build test long
	@$(SUBMAKE) -s test-e2e TESTS='$(wildcard tests/e2e/long_*.py)'
