# SPDX-License-Identifier: GPL-2.0-or-later

obj-m += jfrprof.o
jfrprof-y := $(patsubst $(src)/%.c,%.o,$(sort $(wildcard \
	$(src)/kmod/*.c $(src)/kmod/*/*.c $(src)/kmod/arch/x86_64/*.c)))

ccflags-y += -I$(src)/kmod -I$(src) -I$(obj) -DJFRPROF_VERSION='"$(strip $(file <$(src)/VERSION))"' \
	-D'pr_fmt(format)=KBUILD_MODNAME ": " format'

ifdef JFRPROF_KUNIT
obj-m += jfrprof_kunit.o
jfrprof_kunit-y := $(patsubst $(src)/%.c,%.o,$(sort $(wildcard $(src)/tests/kunit/*.c)))
endif

# Each PROBE_NAME in this file is compiled once, and if it compiles kernel_features.h has HAVE_NAME.
probe_source := $(src)/kmod/core/compile_probes.h
probe_results := $(addsuffix .probe,$(shell sed -n 's/^.ifdef PROBE_//p' $(probe_source)))
targets += $(probe_results) kernel_features.h
clean-files += $(addsuffix .log,$(probe_results))

quiet_cmd_compile_probe = PROBE   $*
      cmd_compile_probe = if $(CC) $(filter-out -Wp%.d -Werror,$(c_flags)) -DPROBE_$* -fsyntax-only \
	-Werror=implicit-function-declaration -Werror=incompatible-pointer-types \
	-x c $< 2>$@.log; then echo '$(pound)define HAVE_$* 1'; fi >$@

$(obj)/%.probe: $(probe_source) $(objtree)/include/generated/utsrelease.h FORCE
	$(call if_changed,compile_probe)

quiet_cmd_kernel_features = GEN     $@
      cmd_kernel_features = if [ ! -s $(obj)/CONTROL.probe ]; then cat $(obj)/CONTROL.probe.log >&2; \
	echo "jfrprof cannot probe this kernel: the control probe, which all must pass, failed." >&2; \
	rm $(obj)/CONTROL.probe; exit 1; fi; cat $(real-prereqs) >$@

$(obj)/kernel_features.h: $(addprefix $(obj)/,$(probe_results)) FORCE
	$(call if_changed,kernel_features)

$(addprefix $(obj)/,$(jfrprof-y) $(jfrprof_kunit-y)): $(obj)/kernel_features.h
