# One program as many toolchains build it, and workloads in other languages.

TOOLCHAIN_gcc-O0 := gcc -O0
TOOLCHAIN_gcc-cet := gcc -O2 -fcf-protection -Wl,-z,ibtplt
TOOLCHAIN_clang := clang -O2
TOOLCHAIN_lld := clang -O2 -fuse-ld=lld
TOOLCHAIN_mold := gcc -O2 -fuse-ld=mold
TOOLCHAIN_no-pie := gcc -O2 -fno-pie -no-pie
TOOLCHAIN_static := gcc -O2 -static
TOOLCHAIN_musl := musl-gcc -O2
TOOLCHAIN_musl-static := musl-gcc -O2 -static
TOOLCHAIN_debug-frame := gcc -O2 -g -gz -fno-asynchronous-unwind-tables
TOOLCHAIN_no-header := gcc -O2 -Wl,--no-eh-frame-hdr
TOOLCHAIN_no-tables := gcc -O2 -fno-asynchronous-unwind-tables

$(BUILD)/tests/workloads/frames-%: tests/workloads/stacks/frames.c mk/symbols.mk
	$(call step,CC) $(TOOLCHAIN_$*) -D_GNU_SOURCE -pthread -Wl,-z,lazy -o $@ $<

# Debian's own, whatever else is on PATH.
RUSTC ?= /usr/bin/rustc
GO ?= /usr/bin/go
go_build = GOCACHE=$(abspath $(BUILD))/go-cache $(GO) build -o $@

$(BUILD)/tests/workloads/%: tests/workloads/stacks/%.rs
	$(call step,RUSTC) $(RUSTC) -O -o $@ $<

$(BUILD)/tests/workloads/%-v0: tests/workloads/stacks/%.rs
	$(call step,RUSTC) $(RUSTC) -O -C symbol-mangling-version=v0 -o $@ $<

$(BUILD)/tests/workloads/%: tests/workloads/stacks/%.go
	$(call step,GO) $(go_build) -ldflags='-s -w' $<

# Small files for the ELF fuzzers to start from.
run-fuzz_unwind_table run-fuzz_symbol_table: $(BUILD)/tests/elf-seeds

$(BUILD)/tests/elf-seeds: $(addprefix $(BUILD)/tests/workloads/frames-,lld no-tables debug-frame)
	$(call step,SEEDS) mkdir -p $@; cp $^ $@; touch $@

## make stacks        the share of complete stacks in real programs, as in docs/stacks.md;
##                    PROGRAMS="node xz" picks some, and PER_BOOT=1 says how many share a boot

PER_BOOT ?= 1
REAL_PROGRAMS := tests/guest/test_real_programs.py
ALL_PROGRAMS = $$(tests/run -q --collect-only $(REAL_PROGRAMS) | sed -n 's/.*::test_\(\w*\).*/\1/p')

.PHONY: stacks
stacks: export JFRPROF_ALL_PROGRAMS := 1
stacks:
	@tests/packages/install && tests/packages/install extra/stacks
	@rows=$(BUILD)/results/stacks status=0; \
	programs="$(or $(PROGRAMS),$(ALL_PROGRAMS))"; \
	for program in $$programs; do rm -f $$rows/$$program; echo $(REAL_PROGRAMS)::test_$$program; \
	done | xargs -rn $(PER_BOOT) tests/run -qs || status=1; \
	$(if $(PROGRAMS),,tests/run -qs tests/host/test_unwinding.py -k chromium || status=1;) \
	printf '\n| Program | Samples | Complete | Walked by the kernel |\n|---|---|---|---|\n'; \
	cd $$rows && cat $$programs && exit $$status
