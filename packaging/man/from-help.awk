# Makes the manual page of one subcommand from `jfrprof --help` followed by the subcommand's own.
# Set `command` and `version`.

function roff(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	gsub(/'/, "\\(aq", text)
	sub(/^ +/, "", text)
	return "\\&" text
}

function section(title) {
	if (current != title)
		print ".SH " title
	current = title
}

/^Usage:/ { usages++ }

usages == 1 && $1 == command && /^  / {
	sub(/^ +[a-z]+ +/, "")
	print ".TH JFRPROF\\-" toupper(command) " 1 \"\" \"jfrprof " version "\""
	section("NAME")
	print "jfrprof\\-" command " \\- " tolower(substr($0, 1, 1)) substr($0, 2)
	print ".ad l\n.nh"
}

usages < 2 { next }

/^Usage:/ || (current == "SYNOPSIS" && /^ /) {
	section("SYNOPSIS")
	sub(/^Usage:/, "")
	print ".B " roff($0) "\n.br"
	next
}

/^$/ { listing = 0; paragraph = 1; next }
/^Examples?:/ { section("EXAMPLES"); next }
current == "EXAMPLES" { print roff($0) "\n.br"; next }

/^[A-Z].*:$/ && paragraph {
	section("OPTIONS")
	print ".SS " roff(substr($0, 1, length - 1))
	next
}

# An option, with its description beside it or on the next lines.
match($0, /^ +-/) && RLENGTH <= 7 {
	section("OPTIONS")
	sub(/^ +/, "")
	split_at = match($0, /  +/) ? RSTART : length + 1
	print ".TP\n.B " roff(substr($0, 1, split_at - 1))
	if (split_at <= length)
		print roff(substr($0, split_at))
	listing = 1
	paragraph = 0
	next
}

{
	if (current == "SYNOPSIS")
		section("DESCRIPTION")
	else if (paragraph && !listing)
		print ".PP"
	paragraph = 0
	print roff($0)
}

END { print ".SH SEE ALSO\n.BR jfrprof (1)" }
