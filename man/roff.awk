# Finishes what lowdown wrote, so that it reads well on a terminal and can be copied from there.

# Names must not be hyphenated, and without that, justified lines have wide gaps.
/^\.TH / {
	print $0 "\n.nr HY 0\n.ds AD l\n.nh\n.ad l"
	next
}

# whatis wants the name right after the heading.
/^\.S[HS]$/ {
	getline heading
	print $0 " " heading
	after_heading = 1
	next
}

after_heading && /^\.[LP]P$/ {
	after_heading = 0
	next
}

# See print_entry() in header.awk.
$0 == "(entry)" {
	while ((getline) > 0 && $0 !~ /^\.IP/)
		continue
	print ".IP \"\" 6n"
	next
}

/^\.EX$/ { print ".RS 2n" }

!/^\./ {
	gsub(/\\fC|\\f\(CR/, "\\fB") # a terminal has no other font for code
	gsub(/\\?-/, "\\-")
	gsub(/'/, "\\(aq")
	gsub(/`/, "\\(ga")
}

{
	after_heading = 0
	print
}

/^\.EE$/ { print ".RE" }
