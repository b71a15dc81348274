# Programs with debug information, for the tests of lines and inlined functions.

$(BUILD)/tests/workloads/ledger-lto: tests/workloads/lines/ledger.cpp
	$(call step,CXX) clang++ -O2 -g -flto -fuse-ld=lld -o $@ $<

$(BUILD)/tests/workloads/%: tests/workloads/lines/%.rs
	$(call step,RUSTC) $(RUSTC) -O -g -o $@ $<

$(BUILD)/tests/workloads/%: tests/workloads/lines/%.go
	$(call step,GO) $(go_build) $<
