# The report's page, which userspace/report/html.c embeds.

$(foreach flavour,obj asan fuzzobj,$(BUILD)/$(flavour)/userspace/report/html.o): \
	$(wildcard userspace/report/page/*)
