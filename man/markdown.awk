# Reshapes a page of docs/ into Markdown that makes a good man page. Tables become lists, which
# fit any width, and links become references. Comments, which a browser hides, say the rest:
#
#	<!-- man NAME(SECTION): SUMMARY -->	the first line; an included page has no summary
#	<!-- man include FILE -->		a Markdown page or a C header goes here

function fail(message)
{
	print "markdown.awk: " message >"/dev/stderr"
	exit 1
}

function read_lines(file, lines,    count, line, status)
{
	while ((status = (getline line <file)) > 0)
		lines[++count] = line
	if (status < 0)
		fail("cannot read " file)
	close(file)
	return count
}

# "NAME(SECTION)" of the man page that holds a file, or "".
function page_of(file,    lines, words)
{
	if (file !~ /\.md$/ || !read_lines(file, lines) || lines[1] !~ /^<!-- man /)
		return ""
	split(lines[1], words, /[ :]/)
	return words[3]
}

# With no anchor, the title.
function heading_of(file, anchor,    lines, count, i, title, slug)
{
	count = read_lines(file, lines)
	for (i = 1; i <= count; i++) {
		title = lines[i]
		if (!sub(/^#+ /, "", title))
			continue
		slug = tolower(title)
		gsub(/[^a-z0-9 _-]/, "", slug)
		gsub(/ /, "-", slug)
		if (anchor == "" || slug == anchor)
			return title
	}
	fail(file " has no heading #" anchor)
}

# A link whose text only names its target is replaced by the reference. Others keep their text.
function reference(text, target, from,    parts, file, page, place)
{
	if (target ~ /^https?:/)
		return text " (" target ")"
	split(target, parts, "#")
	file = parts[1] == "" ? from : parts[1]
	page = page_of(file)
	if (file in included_headers)
		return text
	if (page == this_page) {
		place = heading_of(file, parts[2])
		return index(tolower(place), tolower(text)) ? "*" text "*" : text " (see *" place "*)"
	}
	if (page != "") {
		place = "**" page
		sub(/\(/, "**(", place)
		return index(page, text "(") == 1 || text == heading_of(file) ? place : text " (" place ")"
	}
	place = file
	if (!sub(/^\.\.\//, "", place))
		place = "docs/" place
	if (text == place || (file ~ /\.md$/ && text == heading_of(file)))
		return "*" place "*"
	return text " (*" place "*)"
}

function resolve_links(line, from,    done, link, middle)
{
	while (match(line, /\[[^][]+\]\([^() ]+\)/)) {
		done = done substr(line, 1, RSTART - 1)
		link = substr(line, RSTART + 1, RLENGTH - 2)
		line = substr(line, RSTART + RLENGTH)
		middle = index(link, "](")
		done = done reference(substr(link, 1, middle - 1), substr(link, middle + 2), from)
	}
	return done line
}

function split_row(line, cells,    count, i)
{
	gsub(/\\\|/, SUBSEP, line)
	count = split(substr(line, 2), cells, "|") - 1
	for (i = 1; i <= count; i++) {
		gsub(SUBSEP, "|", cells[i])
		gsub(/^ +| +$/, "", cells[i])
	}
	return count
}

# The first cell is the term. If several follow, each has a line under its column's name.
function print_row(line, columns,    cells, count, i, body)
{
	count = split_row(line, cells)
	for (i = 2; i <= count; i++)
		if (cells[i] != "")
			body = body (body == "" ? "" : "  \n  ") (count > 2 ? columns[i] ": " : "") cells[i]
	print cells[1] (body == "" ? "" : "\n: " body) "\n"
}

# The title of the page itself gives way to NAME, and that of an included one is a section.
function print_heading(line, is_included,    level)
{
	level = index(line, " ") - 1 - !is_included
	sub(/^#+ /, "", line)
	if (level > 0)
		print (level == 1 ? "# " toupper(line) : "## " line)
}

function print_page(file, is_included,    lines, count, i, line, words, columns, fenced)
{
	count = read_lines(file, lines)
	for (i = 2; i <= count; i++)
		if (split(lines[i], words, " ") == 5 && lines[i] ~ /^<!-- man include .*\.h -->$/)
			included_headers[words[4]]
	for (i = 2; i <= count; i++) {
		line = lines[i]
		if (line ~ /^```/ || fenced) {
			fenced = line ~ /^```/ ? !fenced : fenced
			print line
		} else if (line ~ /^    / && lines[i - 1] == "") {
			# Fenced, or it would continue a list that was a table.
			print "```"
			for (; lines[i] ~ /^    / || (lines[i] == "" && lines[i + 1] ~ /^    /); i++)
				print substr(lines[i], 5)
			print "```\n"
		} else if (line ~ /^<!-- man include /) {
			split(line, words, " ")
			if (words[4] ~ /\.h$/)
				print_header(words[4])
			else
				print_page(words[4], 1)
		} else if (line ~ /^#+ /) {
			print_heading(line, is_included)
		} else if (line ~ /^\|/ && lines[i + 1] ~ /^\| ---/) {
			split_row(line, columns)
			i++
		} else if (line ~ /^\|/) {
			print_row(resolve_links(line, file), columns)
		} else {
			print resolve_links(line, file)
		}
	}
}

BEGIN {
	read_lines(ARGV[1], source)
	this_page = page_of(ARGV[1])
	summary = source[1]
	if (!sub(/^<!-- man /, "", summary) || !sub(/\([0-9]\):/, " -", summary))
		fail(ARGV[1] " must start with <!-- man NAME(SECTION): SUMMARY -->")
	sub(/ -->$/, "", summary)
	print "# NAME\n\n" summary "\n"
	print_page(ARGV[1], 0)
	print "\nThe folders *docs* and *examples* are installed in *" docdir "*."
}
