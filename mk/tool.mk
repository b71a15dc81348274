# The jfrprof command. Each directory of userspace/ becomes an archive, once per flavour of
# instrumentation, so that a test or fuzzer links only the objects that it uses.

## make               the tool, the libraries, and jfrprof.ko for the running kernel
## make userspace     the same without the module

TOOL := $(BUILD)/bin/jfrprof
COMPONENTS := $(filter-out lib,$(notdir $(patsubst %/,%,$(wildcard userspace/*/))))

# Mapped pages count toward the recorder's resident size, so unused code and libraries stay out.
TOOL_CFLAGS := -ffunction-sections -fdata-sections
TOOL_LDFLAGS := -pthread -Wl,--as-needed,--gc-sections,-z,relro,-z,now,-z,pack-relative-relocs
TOOL_LIBS := -lZydis -liberty -lz -lexpat -lnl-genl-3 -lnl-3 -lcap -lresolv -lm

SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_CC ?= clang

compile_obj = $(CC) $(CPPFLAGS) $(TOOL_CFLAGS) $(CFLAGS)
compile_asan = $(CC) $(SANITIZE)
compile_fuzzobj = $(FUZZ_CC) $(SANITIZE) -fsanitize=fuzzer-no-link -Wno-missing-field-initializers

# $(call objects,FLAVOUR,COMPONENT) and $(call archives,FLAVOUR)
objects = $(patsubst %.c,$(BUILD)/$1/%.o,$(wildcard userspace/$2/*.c userspace/$2/*/*.c))
archives = $(COMPONENTS:%=$(BUILD)/$1/%.a)
link_group = -Wl,--start-group $1 -Wl,--end-group
# What only reports need comes last, on pages that a recorder never touches.
link_inputs = $(filter %.o,$^) \
	$(call link_group,$(filter-out %/report.a %/push.a,$(filter %.a,$^))) \
	$(call link_group,$(filter %.a,$^))

define flavour_rules
$(BUILD)/$1/%.o: %.c VERSION
	$$(call step,CC) $$(compile_$1) $$(PROJECT_CPPFLAGS) $$(PROJECT_CFLAGS) \
		$$(DEPFLAGS) -c -o $$@ $$<

# The directory is a prerequisite so that a deleted source leaves the archive.
$(BUILD)/$1/%.a: $$$$(call objects,$1,$$$$*) userspace/%
	$$(call step,AR) rm -f $$@; $$(AR) qcs $$@ $$(filter %.o,$$^)
endef
$(foreach flavour,obj asan fuzzobj,$(eval $(call flavour_rules,$(flavour))))

.PHONY: tool
tool: $(TOOL)

$(TOOL): $(call objects,obj,cli) $(call archives,obj)
	$(call step,LD) $(CC) $(CFLAGS) $(TOOL_LDFLAGS) $(LDFLAGS) -o $@ $(link_inputs) $(TOOL_LIBS)
