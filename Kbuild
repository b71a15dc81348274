# SPDX-License-Identifier: GPL-2.0-or-later

obj-m += jfrprof.o
jfrprof-y := $(patsubst $(src)/%.c,%.o,$(sort $(wildcard \
	$(src)/kmod/*.c $(src)/kmod/*/*.c $(src)/kmod/arch/x86_64/*.c)))

ccflags-y += -I$(src)/kmod -I$(src) -DJFRPROF_VERSION='"$(strip $(file <$(src)/VERSION))"' \
	-D'pr_fmt(format)=KBUILD_MODNAME ": " format'

ifdef JFRPROF_KUNIT
obj-m += jfrprof_kunit.o
jfrprof_kunit-y := $(patsubst $(src)/%.c,%.o,$(sort $(wildcard $(src)/tests/kunit/*.c)))
endif
