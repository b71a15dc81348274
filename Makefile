# Everything is built under build/, laid out like an installed prefix. `make help` lists the targets.

VERSION := $(file <VERSION)
BUILD := build
ARCHITECTURE := x86_64

CFLAGS ?= -O2 -g
# A newer release of a library may deprecate the only call that an older one has.
WERROR ?= -Werror -Wno-error=deprecated-declarations
WARNINGS := -Wall -Wextra -Wshadow -Wundef -Wformat=2 -Wno-format-nonliteral $(WERROR)
C_WARNINGS := $(WARNINGS) -Wmissing-prototypes -Wstrict-prototypes
PROJECT_CPPFLAGS := -D_GNU_SOURCE -DJFRPROF_VERSION='"$(VERSION)"' -I. -Iuserspace \
	-Iuserspace/lib/include -isystem /usr/include/libnl3
PROJECT_CFLAGS := -std=gnu11 -pthread $(C_WARNINGS)
DEPFLAGS := -MMD -MP

# $(call step,LABEL) starts a recipe line: one short line of output, or the whole command with V=1.
step = $(if $(V),,@printf '  %-7s %s\n' '$1' '$@';) mkdir -p $(@D);

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:

# mk/lib.mk adds the libraries to `libs`.
.PHONY: all userspace libs clean help
all: userspace module
userspace: tool libs
libs:

include mk/tool.mk
include $(filter-out mk/tool.mk,$(sort $(wildcard mk/*.mk)))

clean:
	rm -rf $(BUILD) jfrprof.ko

help:
	@sed -n 's/^## //p' $(sort $(wildcard mk/*.mk))

-include $(shell find $(BUILD) -path $(BUILD)/kmod -prune -o -name '*.d' -type f -print 2>/dev/null)
