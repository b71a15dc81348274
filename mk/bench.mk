# The benchmarks. docs/performance.md has their method and results.

## make bench         costs beside other profilers, in the guests; ROWS= selects (tests/bench/run -h)
## make bench-memory  the memory gate, in a guest
## make bench-native  costs on this machine: of perf events, and as root of the module if it is loaded

BENCH_PROGRAMS := $(addprefix $(BUILD)/tests/,workloads/bench_target workloads/bench_target_fp \
	workloads/library_churn workloads/malloc_pairs workloads/scope_loop \
	tools/symbolize tools/jfr_script tools/replay_rings)

.PHONY: bench bench-memory bench-native bench-programs
bench-programs:
	@tests/packages/install build demo test vm extra/bench
	@$(MAKE) -s $(JOBS) userspace $(BENCH_PROGRAMS)

bench: bench-programs
	@tests/bench/run $(ROWS)

bench-memory: bench-programs
	@$$JFRPROF_VM_WRAPPER tests/vm/run -- tests/bench/memory </dev/null

bench-native: bench-programs
	@tests/bench/run --native $(ROWS)
