# The kernel module. Kbuild writes objects beside their sources, so each kernel gets a tree of
# links under build/kmod/.

## make module        ./jfrprof.ko for the running kernel, or for the one in KDIR=
## make module-6.12   the module for a guest kernel: 6.1, 6.12, newest, or debug (with KUnit suites)

KDIR ?= /lib/modules/$(shell uname -r)/build
GUEST_KERNELS := 6.1 6.12 debug newest
MODULE_FOLDERS := $(shell find kmod uapi -type d)
MODULE_SOURCES := Kbuild VERSION $(wildcard $(MODULE_FOLDERS:%=%/*.[ch]) tests/kunit/*.[ch])

# $(call kbuild,TREE,KERNEL_DIRECTORY,ARGUMENTS). A tree last built for another kernel starts afresh.
kbuild = set -e; tree=$(BUILD)/kmod/$1; kernel=$2; \
	[ "$$(readlink $$tree/kernel)" = "$$kernel" ] || rm -rf $$tree; \
	mkdir -p $$tree; find $$tree -xtype l -delete; ln -sfn "$$kernel" $$tree/kernel; \
	for source in $(MODULE_SOURCES); do [ -L $$tree/$$source ] || \
		{ mkdir -p $$(dirname $$tree/$$source); ln -sr $$source $$tree/$$source; }; done; \
	$(MAKE) $(if $(V),,-s) -C "$$kernel" M=$(abspath $(BUILD))/kmod/$1 $3 modules

.PHONY: module $(GUEST_KERNELS:%=module-%)
ifeq ($(wildcard $(KDIR)/Makefile),)
module: userspace
	@echo "jfrprof.ko was not built: there are no kernel headers in $(KDIR)." \
		"jfrprof records without it, through perf events." >&2
	@echo "To get it, install them (Debian, Ubuntu: sudo apt install linux-headers-$$(uname -r);" \
		"Fedora: sudo dnf install kernel-devel) and run make again." >&2
	@$(if $(filter module,$(MAKECMDGOALS)),false,true)
else
module:
	+@$(call kbuild,host,$(abspath $(KDIR)))
	@cp -u $(BUILD)/kmod/host/jfrprof.ko jfrprof.ko
endif

$(GUEST_KERNELS:%=module-%): module-%: $(BUILD)/kmod/%/jfrprof.ko

# The check of RCU list walks is all in a header, so the module can have it without the kernel.
DEBUG_MODULE_FLAGS := JFRPROF_KUNIT=1 KCFLAGS='-DCONFIG_PROVE_RCU_LIST -DJFRPROF_CHECK_WALKS'

# The folders are prerequisites so that a deleted source leaves the module. BTF would need pahole.
$(BUILD)/kmod/%/jfrprof.ko: $(MODULE_SOURCES) $(MODULE_FOLDERS) \
		$$(wildcard $(BUILD)/kmod/$$*/kernel/Makefile) $$(shell tests/vm/kernel $$*)/release
	+$(call step,KBUILD) $(call kbuild,$*,$(dir $(lastword $^))build,\
		CONFIG_DEBUG_INFO_BTF_MODULES= $(if $(filter debug,$*),$(DEBUG_MODULE_FLAGS))); touch $@

## make guest-6.12    everything that tests/vm/run boots with that kernel
.PHONY: $(GUEST_KERNELS:%=guest-%)
$(GUEST_KERNELS:%=guest-%): guest-%: userspace module-%

## make test-kernels  build the module against each series in Debian's archive; as root; ONLY=PATTERN
.PHONY: test-kernels
test-kernels:
	@tests/packages/install fresh
	@tests/vm/kernels '$(ONLY)'
