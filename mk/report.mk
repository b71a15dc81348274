# The report's page, which userspace/report/formats/html.c embeds.

$(foreach flavour,obj asan fuzzobj,$(BUILD)/$(flavour)/userspace/report/formats/html.o): \
	$(wildcard userspace/report/page/*)

## make bench-report  time reports on millions of samples, beside the JDK's jfr view
.PHONY: bench-report
bench-report: packages
	PYTHONPATH=tests:tests/host /usr/bin/python3 -B tests/bench/report_speed.py
