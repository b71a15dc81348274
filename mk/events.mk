# What is generated from the event table. The results are committed, and a test keeps them current.

## make reference     rewrite docs/events.md and packaging/settings/*.jfc after a change to the event table

.PHONY: reference
reference: $(BUILD)/tests/tools/event_reference
	$< default >packaging/settings/default.jfc
	$< profile >packaging/settings/profile.jfc
	$< docs >docs/events.md
