# Trying to break the module. docs/security.md says what each part does.

## make stress        half an hour of it on the debug kernel; MINUTES= and SEED= change the run

STRESS := $(BUILD)/tests/stress/stress

$(STRESS): $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/stress/*.c tests/stress/$(ARCHITECTURE)/*.c)) \
		$(BUILD)/pic/userspace/lib/core/$(ARCHITECTURE)/doorbell.o
	$(call step,LD) $(CC) -pthread -o $@ $^ -lnl-genl-3 -lnl-3 -lcap -ldl

.PHONY: stress
stress: packages $(STRESS)
	@tests/stress/run $(or $(MINUTES),30) $(or $(SEED),1)
