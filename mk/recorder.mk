# SPDX-License-Identifier: GPL-2.0-or-later
# These programs run the recorder without the module: tests/synthetic/ stands in for the device,
# and as an object it is linked ahead of the archive that holds the real one.

synthetic = $(patsubst %.c,$(BUILD)/$1/%.o,$(wildcard tests/synthetic/*.c))

$(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/recorder/test_*.c)): $(call synthetic,asan)
$(BUILD)/tests/fuzz/fuzz_ring_records: $(call synthetic,fuzzobj)
$(BUILD)/tests/tools/replay_rings $(BUILD)/tests/tools/replay_flood: $(call synthetic,obj)
