/* Probe text: what is accepted, what it is taken to mean, and what is said about the rest. */
#include <stdio.h>

#include "ir/operators.h"
#include "lang/parsed.h"
#include "resolve/markers.h"
#include "unit.h"

static bool same_text(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

static void check(bool holds, const char *text, const char *detail)
{
	if (!holds)
		printf("\n  %.200s: %s", text, detail);
	CU_ASSERT(holds);
}

static void names_split_into_their_parts(void)
{
	static const struct {
		const char *text, *file, *provider, *name, *path;
	} cases[] = {
		{"a:b", NULL, "a", "b", NULL},
		{"  a:b ( ) ", NULL, "a", "b", NULL},
		{"usdt:a:b", NULL, "a", "b", NULL},
		{"usdt:libstdc++:a:b", "libstdc++", "a", "b", NULL},
		{"usdt:/bin/x:a:b", "/bin/x", "a", "b", "/bin/x"},
		{"usdt:./x:b", "./x", NULL, "b", "./x"},
		{"usdt:/opt/*/x:a:b", "/opt/*/x", "a", "b", NULL},
		{"usdt:\"/a b:(*)\":a:b", "/a b:(*)", "a", "b", "/a b:(*)"},
		{"std::io:read::done", NULL, "std::io", "read::done", NULL},
		{"usdt:line:b", NULL, "line", "b", NULL},
		{"\"uprobe\":b", NULL, "uprobe", "b", NULL},
		{"lines:b", NULL, "lines", "b", NULL},
		{"python:line", NULL, "python", "line", NULL},
		{"if:if", NULL, "if", "if", NULL},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error err = {0};
		struct probe_spec *probe;

		check(probe_parse(cases[i].text, &probe, &err) == 0 &&
			      same_text(probe->file.glob.text, cases[i].file) &&
			      same_text(probe->provider.text, cases[i].provider) &&
			      same_text(probe->name.text, cases[i].name) &&
			      same_text(probe_path(probe), cases[i].path),
		      cases[i].text, err.text);
		probe_free(probe);
	}
}

static void check_refused(const char *text, int code, size_t column, const char *words)
{
	struct error err = {0};
	struct probe_spec *probe;
	char start[32];

	snprintf(start, sizeof(start), "column %zu ", column);
	check(probe_parse(text, &probe, &err) == -code && !probe &&
		      !strncmp(err.text, start, strlen(start)) && strstr(err.text, words),
	      text, err.text);
	probe_free(probe);
}

static void mistakes_are_given_their_column(void)
{
	static const struct {
		const char *text;
		size_t column;
		const char *words;
	} cases[] = {
		{"", 1, "PROVIDER:NAME"},
		{"python", 7, "PROVIDER:NAME"},
		{"a::b", 5, "PROVIDER:NAME"},
		{"a:", 3, "a name"},
		{":b", 1, "a name"},
		{"usdt:", 6, "a name"},
		{"usdt:b", 7, "PROVIDER:NAME"},
		{"lib:a:b", 1, "usdt:FILE"},
		{"./x:b", 1, "usdt:FILE"},
		{"usdt:f:a:b:c", 11, "too many parts"},
		{"usdt:/my dir/x:a:b", 9, "double quotes"},
		{"a:\"b", 3, "never closed"},
		{"a:\"\"", 3, "empty"},
		{"a:\"b\"c", 6, "whole part"},
		{"a:b c", 5, "not 'c'"},
		{"a:b)", 4, "not ')'"},
		{"a:b(", 5, "the text ends"},
		{"a:b(arg0", 9, "',' or ')'"},
		{"a:b(arg0,)", 10, "a value"},
		{"a:b(arg0)x", 10, "the end"},
		{"a:b(arg0 arg1)", 10, "not 'arg1'"},
		{"a:b(arg256)", 5, "arg255"},
		{"a:b(arg0 + )", 12, "a value"},
		{"a:b(arg0 + 12z)", 12, "not '12z'"},
		{"a:b(arg0 + 0x)", 12, "not '0x'"},
		{"a:b(arg0 + 18446744073709551616)", 12, "64 bits"},
		{"a:b(7kg)", 5, "units"},
		{"a:b(17179869184G)", 5, "64 bits"},
		{"a:b(x=)", 7, "a value"},
		{"a:b($size)", 5, "no $size"},
		{"a:b($duration)", 5, "uretprobe"},
		{"a:b(entry(arg0))", 5, "uretprobe"},
		{"uretprobe:f(arg1)", 13, "entry(arg1)"},
		{"uretprobe:f(entry(entry(p)))", 19, "already"},
		{"uretprobe:f(entry(retval))", 19, "no retval yet"},
		{"uretprobe:f(entry($duration))", 19, "inside entry()"},
		{"a:b(p->)", 8, "a member's name"},
		{"a:b(p[1)", 8, "']'"},
		{"a:b(p[1.5])", 7, "an index"},
		{"a:b(arg0 ? 1)", 13, "':'"},
		{"a:b(arg0 ? 1 : \"x\")", 10, "a number and a string"},
		{"a:b($comm + 1)", 5, "a number is needed"},
		{"a:b(retval)", 5, "retval"},
		{"a:b(u128(arg0))", 5, "no function 'u128'"},
		{"a:b(u8 arg0)", 8, "'('"},
		{"a:b(%nowhere)", 5, "no register %nowhere"},
		{"a:b(%a_name_longer_than_any_register)", 5, "no register"},
		{"a:b(buf(arg0))", 13, "length"},
		{"a:b(str(arg0, -1))", 15, "a length"},
		{"a:b(hex(str(arg0)))", 9, "outermost"},
		{"a:b(f64(arg0) % 1)", 15, "float"},
		{"a:b(*f32(arg0))", 5, "float"},
		{"a:b(str(f64(arg0)))", 9, "an address"},
		{"a:b(x=arg0, x=arg1)", 13, "already a field 'x'"},
		{"a:b(arg0 + 1, arg0+1)", 15, "already a field 'arg0+1'"},
		{"größe:ü(?)", 9, "not '?'"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		check_refused(cases[i].text, EINVAL, cases[i].column, cases[i].words);
}

static void wrong_filters_are_explained(void)
{
	check_refused("a:b if", EINVAL, 7, "a value");
	check_refused("a:b if arg0 = 1", EINVAL, 13, "==");
	check_refused("a:b if arg0 == \"x\"", EINVAL, 13, "str(");
	check_refused("a:b if str(arg0) < \"x\"", EINVAL, 18, "strings");
	check_refused("a:b if str(arg0)", EINVAL, 17, "after a string");
	check_refused("a:b if str(arg0) ~ str(arg1)", EINVAL, 18, "pattern");
	check_refused("a:b if str(arg0) == \"x", EINVAL, 21, "never closed");
	check_refused("a:b if str(arg0) == \"\\q\"", EINVAL, 22, "escapes");
	check_refused("a:b if (arg0 > 1", EINVAL, 17, "')'");
	check_refused("a:b if arg0 > 1 and arg1", EINVAL, 17, "&&");
	check_refused("a:b if arg0 && $comm", EINVAL, 16, "no condition");
	check_refused("a:b(s=str(arg0)) if s > 1", EINVAL, 23, "str(");
	check_refused("a:b if arg0 > -9223372036854775809", EINVAL, 15, "64 bits");
}

static char *repeat(char *to, const char *piece, size_t times)
{
	for (*to = '\0'; times; times--)
		to = stpcpy(to, piece);
	return to;
}

static void check_accepted(const char *text)
{
	struct error err = {0};
	struct probe_spec *probe;

	check(probe_parse(text, &probe, &err) == 0, text, err.text);
	probe_free(probe);
}

static void limits_are_exact(void)
{
	char text[2 * PROBE_MAX_TEXT];
	char *end;

	repeat(stpcpy(text, "a:"), "b", PROBE_MAX_TEXT - 2);
	check_accepted(text);
	repeat(stpcpy(text, "a:"), "b", PROBE_MAX_TEXT - 1);
	check_refused(text, EINVAL, PROBE_MAX_TEXT + 1, "4096 bytes");

	repeat(stpcpy(text, "a:b if arg0"), "+1", SYNTAX_MAX_HEIGHT);
	check_accepted(text);
	end = repeat(stpcpy(text, "a:b if arg0"), "+1", SYNTAX_MAX_HEIGHT + 1);
	check_refused(text, EINVAL, (size_t)(end - text) - 1, "128 operations");

	end = repeat(stpcpy(text, "a:b("), "(", SYNTAX_MAX_NESTING);
	repeat(stpcpy(end, "arg0"), ")", SYNTAX_MAX_NESTING + 1);
	check_accepted(text);
	repeat(stpcpy(text, "a:b("), "(", 4000);
	check_refused(text, EINVAL, 6 + SYNTAX_MAX_NESTING, "80 deep");
	repeat(stpcpy(text, "a:b if "), "!", 4000);
	check_refused(text, EINVAL, 9 + SYNTAX_MAX_NESTING, "80 deep");
	repeat(stpcpy(text, "a:b if "), "1?1:", 1000);
	check_refused(text, EINVAL, 10 + 4 * SYNTAX_MAX_NESTING, "80 deep");

	end = repeat(stpcpy(text, "a:b if 1"), "+a.b.c.d", SYNTAX_MAX_USES / 4);
	check_accepted(text);
	stpcpy(end, "+e");
	check_refused(text, EINVAL, (size_t)(end - text) + 2, "256 variables");

	/* This is the deepest that a filter with a value in it could be in release 1.0. */
	end = repeat(stpcpy(text, "a:b if "), "!", 32);
	repeat(stpcpy(repeat(end, "(", 32), "arg0"), ")", 32);
	check_accepted(text);

	end = stpcpy(text, "a:b(");
	for (int i = 0; i < PLAN_MAX_FIELDS; i++)
		end += sprintf(end, "arg%d,", i);
	stpcpy(end - 1, ")");
	check_accepted(text);
	stpcpy(end - 1, ",arg99)");
	check_refused(text, EINVAL, (size_t)(end - text) + 1, "32 fields");
}

/* Writes a tree with every operation in parentheses, strings in '' and variables bare. */
static char *spell(char *to, const struct syntax *node)
{
	static const char *const operators[] = {"+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"};
	static const char *const orders[] = {[ORDER_LESS] = "<",
					     [ORDER_EQUAL] = "==",
					     [ORDER_GREATER] = ">",
					     [ORDERS_UNEQUAL] = "!="};
	static const char *const others[] = {
		[SYNTAX_MEMBER] = ".",	[SYNTAX_ELEMENT] = "[]", [SYNTAX_ADDRESS] = "&",
		[SYNTAX_READ] = "*",	[SYNTAX_NEGATE] = "-",	 [SYNTAX_COMPLEMENT] = "~",
		[SYNTAX_GLOB] = "glob", [SYNTAX_NOT] = "!",	 [SYNTAX_AND] = "&&",
		[SYNTAX_OR] = "||",	[SYNTAX_CHOICE] = "?",	 [SYNTAX_CAST] = "cast",
		[SYNTAX_STR] = "str",	[SYNTAX_ENTRY] = "entry"};

	switch (node->kind) {
	case SYNTAX_NUMBER:
		return to + (node->number_kind == IR_DOUBLE
				     ? sprintf(to, "%.2f", float_of_bits(node->number, IR_DOUBLE))
				     : sprintf(to, "%lld", (long long)node->number));
	case SYNTAX_STRING:
		return to + sprintf(to, "'%s'", node->text);
	case SYNTAX_NAME:
	case SYNTAX_REGISTER:
		return to + sprintf(to, "%s%s", node->kind == SYNTAX_NAME ? "" : "%", node->text);
	case SYNTAX_LISTED:
		return stpcpy(to, node->operands[0] ? "variable-or-field" : "field");
	case SYNTAX_RESULT:
		return to + sprintf(to, "result%d", (int)node->number);
	default:
		break;
	}
	to += sprintf(to, "(%s",
		      node->kind == SYNTAX_ARITHMETIC ? operators[node->number]
		      : node->kind == SYNTAX_COMPARE  ? orders[node->number]
						      : others[node->kind]);
	for (size_t i = 0; i < ARRAY_SIZE(node->operands) && node->operands[i]; i++)
		to = spell(stpcpy(to, " "), node->operands[i]);
	return to + sprintf(to, "%s%s)", node->text ? " " : "", node->text ? node->text : "");
}

static void expressions_have_their_trees(void)
{
	static const struct {
		const char *text, *tree; /* of the filter, or else of the first field */
	} cases[] = {
		{"uprobe:f(a || b && c | d ^ e & f == g < h << i + j * -k)",
		 "(|| a (&& b (| c (^ d (& e (== f (< g (<< h (+ i (* j (- k)))))))))))"},
		{"uprobe:f(a * b + c >> d > e != f & g ^ h | i && j || k)",
		 "(|| (&& (| (^ (& (!= (> (>> (+ (* a b) c) d) e) f) g) h) i) j) k)"},
		{"uprobe:f(a - b - c / d / e)", "(- (- a b) (/ (/ c d) e))"},
		{"uprobe:f(a ? b : c ? d : e)", "(? a b (? c d e))"},
		{"uprobe:f(a?x::b:::c)", "(? a x::b ::c)"},
		{"uprobe:f(*c->argv[i + 1].ptr)", "(* (. ([] (. c argv) (+ i 1)) ptr))"},
		{"uprobe:f(&a[0] & ~b)", "(& (& ([] a 0)) (~ b))"},
		{"uprobe:f(a-1 - -1)", "(- (- a 1) -1)"},
		{"uprobe:f(%rax %rdi % %rsi)", "(% (% %rax rdi) %rsi)"},
		{"uprobe:f(pair.0.1)", "(. (. pair 0) 1)"},
		{"uprobe:f(buf + entry)", "(+ buf entry)"},
		{"uprobe:f(retval1)", "retval1"},
		{"uretprobe:f(retval1 + entry(retval2))", "(+ result1 (entry retval2))"},

		{"uprobe:f if !a == b && c", "(&& (! (== a b)) c)"},
		{"uprobe:f if !a & b", "(& (! a) b)"},
		{"uprobe:f if a + !b == c", "(== (+ a (! b)) c)"},

		{"uprobe:f(\"retval\")", "retval"},
		{"uprobe:f(a == \"b\")", "(== a 'b')"},
		{"uprobe:f(a =~ \"b*\")", "(glob a 'b*')"},
		{"uprobe:f(a=~b)", "(~ b)"},
		{"uprobe:f(a ? \"b\" : \"\\x63\")", "(? a 'b' 'c')"},
		{"uprobe:f if str(\"a/b.C\") == \"a/b.C\"", "(== (str a/b.C) 'a/b.C')"},

		{"uprobe:f(n=a) if n > n + 1", "(> field (+ variable-or-field 1))"},
		{"a:b(n=arg0) if n % 2", "(% field 2)"},
		{"uretprobe:f(n=retval) if n > entry(n)", "(> field (entry n))"},

		{"uprobe:f(1ns + 2us + 3ms + 4s)", "(+ (+ (+ 1 2000) 3000000) 4000000000)"},
		{"uprobe:f(4K + 0x10M + 1G)", "(+ (+ 4096 16777216) 1073741824)"},
		{"uprobe:f(1.5ms + -1.1us + 0.1K + 1e3)",
		 "(+ (+ (+ 1500000 -1100) 102.40) 1000.00)"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error err = {0};
		struct probe_spec *probe;

		if (probe_parse(cases[i].text, &probe, &err) == 0)
			spell(err.text, probe->clauses.filter
						? probe->clauses.filter
						: probe->clauses.fields.items[0].value);
		check(!strcmp(err.text, cases[i].tree), cases[i].text, err.text);
		probe_free(probe);
	}
}

/* The sanitizers watch this one: pieces of valid text in any order, each in memory of its own size.
 */
static void any_text_is_accepted_or_explained(void)
{
	static const char *const pieces[] = {
		"a:b", "a:b(", "usdt:", ":",  "::",   "(",    ")",   ",",    "\"",   "*", " ",
		"/",   "arg0", "arg",	"%",  "str(", "buf(", "u8(", "f64(", "hex(", "+", "-",
		"1",   "0x",   "x=",	"if", "\xc3", "\x80", "->",  ".",    "[",    "]", "?",
		"&",   "!",    "~",	"==", "$",    "p",    "ms",  "\\",
	};
	uint64_t state = 1;
	size_t accepted = 0;
	size_t unexplained = 0;

	for (int round = 0; round < 100000; round++) {
		struct error err = {0};
		struct probe_spec *probe;
		char text[128];
		char *end = stpcpy(text, round % 2 ? "a:b(" : "");

		for (int i = round % 13; i > 0; i--) {
			state = hash_bytes(state, &round, sizeof(round));
			end = stpcpy(end, pieces[(state >> 20) % ARRAY_SIZE(pieces)]);
		}
		if (probe_parse(text, &probe, &err) == 0)
			accepted++;
		else
			unexplained += strncmp(err.text, "column ", 7) != 0;
		probe_free(probe);
	}
	CU_ASSERT(accepted > 100);
	CU_ASSERT_EQUAL(unexplained, 0);
}

static void globs_match_marker_names(void)
{
	static const struct {
		const char *text, *provider, *name;
		bool matches;
	} cases[] = {
		{"a:b", "a", "b", true},
		{"a:b", "a", "bb", false},
		{"a:b", "A", "b", false},
		{"*:*", "", "", true},
		{"a:*x*y", "a", "xyxxy", true},
		{"a:*x*y", "a", "xyx", false},
		{"a:gr??e", "a", "größe", true},
		{"a:?", "a", "", false},
		{"a:gc-start", "a", "gc__start", true},
		{"a:gc__start", "a", "gc-start", true},
		{"my-vm:a-b__c", "my__vm", "a__b-c", true},
		{"a:gc_start", "a", "gc-start", false},
		{"a:gc-start", "a", "gc_start", false},
		{"a:gc_*", "a", "gc-start", true},
		{"a:*-start", "a", "gc__start", true},
		{"a:gc?start", "a", "gc-start", true},
		{"a:\"*\"", "a", "b", false},
		{"a:\"*\"", "a", "*", true},
		{"a:\"b-c\"", "a", "b__c", false},
		{"line", "python", "line", true},
		{"py*", "python", "line", true},
		{"ruby", "python", "line", false},
		{"*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*b", "",
		 "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", false},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct probe_spec *probe;

		check(probe_parse_pattern(cases[i].text, &probe, NULL) == 0 &&
			      probe_matches_marker(probe, cases[i].provider, cases[i].name) ==
				      cases[i].matches,
		      cases[i].text, cases[i].name);
		probe_free(probe);
	}
}

static void files_go_by_several_names(void)
{
	static const struct {
		const char *rule, *path, *soname;
		bool matches;
	} cases[] = {
		{"libc", "/lib/libc.so.6", NULL, true},
		{"libc.so", "/lib/libc.so.6", NULL, true},
		{"libc.so.6", "/lib/libc.so.6", NULL, true},
		{"libc", "/lib/libc-2.31.so", NULL, true},
		{"libc", "/lib/libcap.so.2", NULL, false},
		{"libc", "/lib/libc-client.so", NULL, false},
		{"lib", "/lib/libc.so.6", NULL, false},
		{"a", "/bin/a.sorter", NULL, false},
		{"libruby", "/lib/libruby-3.1.so.3.1.2", NULL, true},
		{"libruby-3.1", "/lib/libruby-3.1.so.3.1.2", NULL, true},
		{"libstdc++.so.6", "/lib/libstdc++.so.6.0.30", "libstdc++.so.6", true},
		{"python", "/bin/python3.11", NULL, false},
		{"python*", "/bin/python3.11", NULL, true},
		{"/bin/x", "/bin/x", NULL, true},
		{"/bin/x", "/usr/bin/x", NULL, false},
		{"*/bin/x", "/usr/bin/x", NULL, true},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct file_rule rule = {.glob = {.text = strdup(cases[i].rule)}};
		struct file_names file = {.path = cases[i].path, .soname = cases[i].soname};

		check(file_rule_matches(&rule, &file) == cases[i].matches, cases[i].rule,
		      cases[i].path);
		file_rule_free(&rule);
	}
}

UNIT_MAIN("probe text", TEST(names_split_into_their_parts), TEST(mistakes_are_given_their_column),
	  TEST(wrong_filters_are_explained), TEST(limits_are_exact),
	  TEST(expressions_have_their_trees), TEST(any_text_is_accepted_or_explained),
	  TEST(globs_match_marker_names), TEST(files_go_by_several_names))
