# Turns a public header into a reference in Markdown, for markdown.awk. Each paragraph that declares
# something public is an entry: its declarations, and then the comment that stood above them.

function squeeze(text)
{
	gsub(/[ \t]+/, " ", text)
	gsub(/^ | $/, "", text)
	return text
}

# Names from C become code, and nothing else is taken for markup.
function prose(comment,    done)
{
	gsub(/\*/, "\\\\&", comment)
	while (match(comment, /`[^`]*`|-E[A-Z0-9]+|[A-Za-z][A-Za-z0-9]*_[A-Za-z0-9_]+(\(\))?/)) {
		done = done substr(comment, 1, RSTART - 1) "`" substr(comment, RSTART, RLENGTH) "`"
		comment = substr(comment, RSTART + RLENGTH)
	}
	gsub(/``/, "`", done)
	return done comment
}

# Breaks the text at `separator`, to fit the code of a man page on 80 columns.
function fill(line, text, separator, indent,    pieces, count, i, done, glue)
{
	count = split(text, pieces, separator)
	glue = separator == " " ? "" : ","
	for (i = 1; i <= count; i++) {
		text = pieces[i] (i < count ? glue : "")
		if (i > 1 && length(line " " text) > 71) {
			done = done line "\n"
			line = sprintf("%" indent "s", "") text
		} else {
			line = line (i > 1 ? " " : "") text
		}
	}
	return done line
}

# A member, an enumerator or a constant, with its comment beside it.
function format_line(line,    indent, start, comment)
{
	match(line, /^\t*/)
	indent = substr("            ", 1, 4 * RLENGTH)
	if (start = index(line, "/*")) {
		comment = squeeze(substr(line, start))
		line = substr(line, 1, start - 1)
	}
	line = squeeze(line)
	if (line == "" && comment != "")
		return fill(indent, glued(comment), " ", length(indent) + 3)
	if (comment == "")
		return line == "" ? "" : indent line
	line = sprintf("%-29s ", indent line)
	return fill(line, glued(comment), " ", length(line) + 3)
}

# Keeps the end of a comment with its last word. print_entry() puts the space back.
function glued(comment)
{
	sub(/ \*\/$/, SUBSEP "*/", comment)
	return comment
}

# The parameters start a line of their own if not even the first fits.
function format_prototype(line,    head, rest, first)
{
	line = squeeze(line)
	sub(/^[A-Z_]+ /, "", line)
	head = substr(line, 1, index(line, "("))
	first = rest = substr(line, length(head) + 1)
	sub(/, .*/, ",", first)
	if (length(line) <= 71)
		return line
	if (length(head first) <= 71)
		return fill(head, rest, ", ", 8)
	return head "\n" fill("        ", rest, ", ", 8)
}

# The comment is the body of a term that roff.awk drops, which indents it under the code.
function print_entry(code, comment)
{
	gsub(SUBSEP, " ", code)
	if (code != "")
		print "```\n" code "```\n"
	if (code != "" && comment != "")
		print "(entry)\n: " prose(comment) "\n"
}

function print_header(file,    lines, count, i, line, code, comment, in_braces)
{
	count = read_lines(file, lines)
	for (i = 1; i <= count; i++) {
		line = lines[i]
		while (line ~ /\/\*/ && line !~ /\*\//) {
			sub(/^[ \t]*\* /, "", lines[++i])
			line = line " " lines[i]
		}
		while (line ~ /^SDT[A-Z]*_API / && line !~ /;/)
			line = line " " lines[++i]

		if (in_braces || line ~ /^(struct|union|enum) |^#define SDT[A-Z_]* [(0-9]/) {
			in_braces = line ~ /^[a-z].*[{]/ || (in_braces && line !~ /^[}]/)
			code = code format_line(line) "\n"
		} else if (line ~ /^SDT[A-Z]*_API /) {
			code = code format_prototype(line) "\n"
		} else if (line ~ /^\/\* ---- /) {
			gsub(/^\/\* -+ | -+ \*\/$/, "", line)
			print "## " line "\n"
		} else if (line ~ /^\/\*/) {
			comment = squeeze(substr(line, 3, length(line) - 4))
		} else if (line == "") {
			print_entry(code, comment)
			code = comment = ""
		}
	}
}
