# Running the tests. docs/testing.md describes them.

## make test          install what the tests need and run them all; tests/run selects among them

JOBS := $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: test test-programs packages
packages:
	@tests/packages/install

test-programs: userspace unit-tests workloads test-tools $(BUILD)/tests/framework/RecordingDump.class

# On a cold cache the debug kernel is the longest job, so it starts first and takes whatever CPU time
# the rest leaves. Its tests come last, and wait for it.
test: packages
	@rm -f $(BUILD)/test-count
	@nice -n 19 tests/vm/kernel debug </dev/null >/dev/null 2>&1 &
	@$(MAKE) -s $(JOBS) test-programs
	@tests/run -q $(TESTFLAGS) tests

$(BUILD)/tests/framework/%.class: tests/framework/%.java
	$(call step,JAVAC) javac -Xlint:all -Werror -d $(@D) $<

## make lint          check format and run the linters; FILES= names files or directories
## make format        rewrite C and Python in the project's format; takes FILES= too
.PHONY: lint format module-lint
lint format:
	@tests/packages/install build vm lint
	@tests/lint $(if $(filter format,$@),--format) $(FILES)

module-lint:
	+@$(call kbuild,lint,$$(tests/vm/kernel 6.12)/build,\
		$(JOBS) CONFIG_DEBUG_INFO_BTF_MODULES= W=1 C=2)
