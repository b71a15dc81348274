# Test programs: unit tests, fuzzers, workloads to record, and helpers that use the tool's code.
#
# A source gives its own flags in a comment, which come last on the command line:
#	/* Build with: -fno-omit-frame-pointer -ldl */
# A workload that includes <jfrprof.h> is linked with libjfrprof.

## make unit          build and run the unit tests; build/tests/unit/AREA/test_NAME builds one
## make workloads     build the programs that the tests record

noted_in = $(shell sed -n 's|^/\* $2 with: \(.*\) \*/$$|\1|p' $1)
own_flags_of = $(call noted_in,$1,Build)
programs = $(addprefix $(BUILD)/,$(basename $(wildcard $1)))

UNIT_TESTS := $(call programs,tests/unit/*/test_*.c)
FUZZERS := $(call programs,tests/fuzz/fuzz_*.c)
# Workloads are sorted into folders by subject, and are all built into one.
WORKLOAD_SOURCES := $(wildcard tests/workloads/*/*.c tests/workloads/*/*.cpp)
WORKLOADS := $(addprefix $(BUILD)/tests/workloads/,$(basename $(notdir $(WORKLOAD_SOURCES))))
workload_source = $(or $(filter %/$1,$(WORKLOAD_SOURCES)),tests/workloads/$1)
TEST_TOOLS := $(call programs,tests/tools/*.c)

.PHONY: unit unit-tests fuzzers workloads test-tools
unit-tests: $(UNIT_TESTS)
fuzzers: $(FUZZERS)
workloads: $(WORKLOADS)
test-tools: $(TEST_TOOLS)

unit: $(UNIT_TESTS)
	@set -e; for test in $^; do $$test; done

# An area's other sources are helpers for its tests. A test of tests/unit/AREA can use every
# component, but waits only for those that AREA may include.
unit_helpers = $(patsubst %.c,$(BUILD)/asan/%.o,\
	$(filter-out $1/test_%,$(wildcard $1/*.c)))
USES_base := base
USES_jfr := jfr base
USES_heap := features base
USES_report := report symbols jfr base
USES_symbols := symbols base
unit_archives = $(patsubst %,$(BUILD)/asan/%.a,$(filter $(or $(USES_$1),%),$(COMPONENTS)))

$(BUILD)/asan/tests/%.a: $$(call unit_helpers,tests/$$*)
	$(call step,AR) rm -f $@; $(AR) qcs $@ $^

$(UNIT_TESTS): $(BUILD)/tests/unit/%: $(BUILD)/asan/tests/unit/%.o \
		$(BUILD)/asan/tests/unit/$$(*D).a $$(call unit_archives,$$(*D))
	$(call step,LD) $(CC) $(SANITIZE) -pthread -Wl,--as-needed -o $@ $(link_inputs) \
		-lcmocka -ldw -lelf $(TOOL_LIBS) $(call own_flags_of,tests/unit/$*.c)

# cmocka passes every case a state that few of them use.
$(BUILD)/asan/tests/%.o: PROJECT_CFLAGS += -Wno-unused-parameter
$(BUILD)/fuzzobj/tests/%.o: PROJECT_CFLAGS += -Wno-missing-prototypes

$(FUZZERS): $(BUILD)/%: $(BUILD)/fuzzobj/%.o $(call archives,fuzzobj)
	$(call step,LD) $(FUZZ_CC) $(SANITIZE) -fsanitize=fuzzer -pthread -o $@ $(link_inputs) \
		$(TOOL_LIBS) $(call own_flags_of,$*.c)

$(TEST_TOOLS): $(BUILD)/%: $(BUILD)/obj/%.o $(call archives,obj)
	$(call step,LD) $(CC) $(TOOL_LDFLAGS) -o $@ $(link_inputs) -ldw -lelf $(TOOL_LIBS) \
		$(call own_flags_of,$*.c)

WORKLOAD_FLAGS := -O2 -g -fomit-frame-pointer -pthread $(PROJECT_CPPFLAGS) $(WARNINGS) $(DEPFLAGS)
if_libjfrprof = $(if $(shell grep -sl '^ *. *include <jfrprof.h>' $1),$2)
LINK_LIBJFRPROF := -L$(BUILD)/lib -ljfrprof -Wl,-rpath,'$$ORIGIN/../../lib'
workload_libs = $(call if_libjfrprof,$<,$(LINK_LIBJFRPROF)) $(call own_flags_of,$<) -lm

$(BUILD)/tests/workloads/%: $$(call workload_source,$$*.c) \
		| $$(call if_libjfrprof,$$(call workload_source,$$*.c),libs)
	$(call step,CC) $(CC) -std=gnu11 $(WORKLOAD_FLAGS) -o $@ $< $(workload_libs)

$(BUILD)/tests/workloads/%: $$(call workload_source,$$*.cpp) \
		| $$(call if_libjfrprof,$$(call workload_source,$$*.cpp),libs)
	$(call step,CXX) $(CXX) -std=gnu++17 $(WORKLOAD_FLAGS) -o $@ $< $(workload_libs)
