# Running the tests. docs/testing.md describes them.

## make test          install what the tests need and run them all; tests/run selects among them

JOBS = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: test test-programs packages
packages:
	@tests/packages/install

test-programs: userspace unit-tests workloads test-tools $(BUILD)/tests/framework/RecordingDump.class

# On a cold cache the debug kernel is the longest job, so it starts first and takes whatever CPU time
# the rest leaves. Its tests come last, and wait for it.
test:
	@rm -f $(BUILD)/test-count
	@tests/packages/install build vm
	@nice -n 19 tests/vm/kernel debug </dev/null >/dev/null 2>&1 &
	@tests/packages/install
	@$(MAKE) -s $(JOBS) test-programs
	@tests/run -q $(TESTFLAGS) tests

$(BUILD)/tests/framework/%.class: tests/framework/%.java
	$(call step,JAVAC) javac -Xlint:all -Werror -d $(@D) $<

## make lint          check format and run the linters; FILES= names files or directories
## make lint-layout   only the check of includes, cycles and folders, which lint runs without FILES=
## make format        rewrite C and Python in the project's format; takes FILES= too
.PHONY: lint format lint-layout module-lint
lint format:
	@tests/packages/install build vm lint
	@tests/lint $(if $(filter format,$@),--format) $(FILES)

lint-layout:
	@$(MAKE) -s $(JOBS) tool module-6.12
	@tests/layout

module-lint:
	+@$(call kbuild,lint,$$(tests/vm/kernel 6.12)/build,\
		$(JOBS) CONFIG_DEBUG_INFO_BTF_MODULES= W=1 C=2)

## make demo          record sqlite3 in a guest, print its hottest functions and leave demo.jfr
.PHONY: demo demo-programs
demo-programs:
	@tests/packages/install build vm demo
	@$(MAKE) -s $(JOBS) guest-6.12

demo: demo-programs
	@echo "Recording Debian's sqlite3 in a throwaway guest, under emulation."
	@tests/vm/run --share . -- jfrprof record -o demo.jfr --cpu 1ms -- sqlite3 \
		<tests/workloads/query.sql >/dev/null
	@$(TOOL) report demo.jfr --view cpu --top 15
	@printf '\nFor a flame graph: %s report demo.jfr -o demo.html\n' $(TOOL)

## make test-fresh    demo, deb and test from a clone, on a Debian with only make; STEPS= picks some
STEPS ?= demo deb deb@trixie test

.PHONY: test-fresh
test-fresh:
	@tests/fresh/run $(if $(REUSE),--reuse) $(STEPS) TESTFLAGS='$(subst ','\'',$(TESTFLAGS))'

## make test-packages record in a guest from a fresh clone, from the Debian packages and under systemd
## make test-python   the tests of Python frames on every later CPython too, and beside py-spy
## make test-newest   the guest tests of 6.12 on the newest kernel in Debian 13's backports; as root
## make fuzz          run each fuzzer for FUZZ_SECONDS (600), keeping its corpus in build/corpus/
## make soak          30 minutes of whole-machine recording, checked for growth; then 50 kills
FUZZ_SECONDS ?= 600
FUZZ_RUNS := $(addprefix run-,$(notdir $(FUZZERS)))

.PHONY: test-packages test-newest fuzz $(FUZZ_RUNS) soak
test-packages: packages deb
	@tests/packages/install extra/systemd
	@tests/run -q tests/packaging

.PHONY: test-python
test-python: packages
	JFRPROF_ALL_PYTHONS=1 tests/run tests/guest/test_python.py

test-newest: packages
	@$(MAKE) -s $(JOBS) test-programs
	@JFRPROF_TEST_KERNEL=newest tests/run -q $(TESTFLAGS) tests/guest --guest 6.12 --guest counting

fuzz: packages
	@tests/packages/install extra/fuzz
	@$(MAKE) -k $(JOBS) $(FUZZ_RUNS)

# A fuzzer's source may name options and directories of seeds in a `/* Run with: ... */` line.
$(FUZZ_RUNS): run-%: $(BUILD)/tests/fuzz/%
	@mkdir -p $(BUILD)/corpus/$*
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=10 -rss_limit_mb=2048 -verbosity=0 \
		-print_final_stats=1 -artifact_prefix=$(BUILD)/corpus/$*- \
		$(BUILD)/corpus/$* $(call noted_in,tests/fuzz/$*.c,Run)

soak: packages
	@tests/soak/run
	@tests/run -q -s tests/soak/test_kills.py
