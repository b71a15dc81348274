# The report's page, which userspace/report/page/html.c embeds.

$(foreach flavour,obj asan fuzzobj,$(BUILD)/$(flavour)/userspace/report/page/html.o): \
	$(wildcard $(addprefix userspace/report/page/*.,js css html))

## make bench-report  time reports on millions of samples, beside the JDK's jfr view
.PHONY: bench-report
bench-report: packages
	PYTHONPATH=tests:tests/host /usr/bin/python3 -B tests/bench/report_speed.py
