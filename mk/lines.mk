# Programs with debug information, for the tests of lines and inlined functions.

$(BUILD)/tests/workloads/ledger-lto: tests/workloads/lines/ledger.cpp
	$(call step,CXX) clang++ -O2 -g -flto -fuse-ld=lld -o $@ $<

$(BUILD)/tests/workloads/%: tests/workloads/lines/%.rs
	$(call step,RUSTC) $(RUSTC) -O -g -o $@ $<

$(BUILD)/tests/workloads/%: tests/workloads/lines/%.go
	$(call step,GO) $(go_build) $<

## make test-lines    the functions and lines of real profiles, beside llvm-symbolizer's

$(BUILD)/tests/workloads/gofmt:
	$(call step,GO) $(go_build) cmd/gofmt

.PHONY: test-lines
test-lines:
	@tests/packages/install build demo test symbols
	@$(MAKE) -s $(JOBS) tool $(addprefix $(BUILD)/tests/workloads/,gofmt std_tour)
	@$(MAKE) -s $(JOBS) tool BUILD=$(BUILD)/lto CC=clang CFLAGS='-O2 -g -flto' \
		LDFLAGS=-fuse-ld=lld WERROR=
	@PYTHONPATH=tests /usr/bin/python3 -B tests/host/sampled_lines.py
