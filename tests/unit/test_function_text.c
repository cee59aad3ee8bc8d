/* The text of probes on functions, instructions and lines, and the suffixes of symbols. */
#include "elf/names.h"
#include "lang/parsed.h"
#include "unit/workshop.h"

static void each_form_gives_its_parts(void)
{
	static const struct {
		const char *text;
		enum probe_kind kind;
		const char *file, *name;
		uint64_t number;
	} cases[] = {
		{"uprobe:main", PROBE_ENTRY, "", "main", 0},
		{" uprobe:libstdc++:f*(size=arg0)", PROBE_ENTRY, "libstdc++", "f*", 0},
		{"uretprobe:/bin/x:f@@V_1.2()", PROBE_RETURN, "/bin/x", "f@@V_1.2", 0},
		{"uprobe:f+12", PROBE_OFFSET, "", "f", 12},
		{"uprobe:f+0", PROBE_OFFSET, "", "f", 0},
		{"uprobe:a+1:f+0x1F()", PROBE_OFFSET, "a+1", "f", 31},
		{"uprobe:*+*", PROBE_EVERY_INSTRUCTION, "", "*", 0},
		{"uprobe:\"f(int)\"+4", PROBE_OFFSET, "", "f(int)", 4},
		{"uprobe:\"f+4\"", PROBE_ENTRY, "", "f+4", 0},
		{"uprobe:libc:0x98930", PROBE_ADDRESS, "libc", "0x98930", 0x98930},
		{"uprobe:\"0x1\"", PROBE_ENTRY, "", "0x1", 0},
		{"uprobe:x:a::b::c", PROBE_ENTRY, "x", "a::b::c", 0},
		{"uprobe:operator+", PROBE_ENTRY, "", "operator+", 0},
		{"uprobe:T::operator++(arg0)", PROBE_ENTRY, "", "T::operator++", 0},
		{"uprobe:T::operator+=", PROBE_ENTRY, "", "T::operator+=", 0},
		{"uprobe:T::operator++8", PROBE_OFFSET, "", "T::operator+", 8},
		{"uprobe:T::operator++*", PROBE_EVERY_INSTRUCTION, "", "T::operator+", 0},
		{"uprobe:T::operator()(arg0)", PROBE_ENTRY, "", "T::operator()", 0},
		{"uprobe:my_operator+*", PROBE_EVERY_INSTRUCTION, "", "my_operator", 0},
		{"uprobe:net/http.(*Server).Serve(arg0)", PROBE_ENTRY, "",
		 "net/http.(*Server).Serve", 0},
		{"uprobe:main.(*T).M+3", PROBE_OFFSET, "", "main.(*T).M", 3},
		{"line:main.c:12", PROBE_LINE, "", "main.c", 12},
		{"line:./x:\"src/a b.c\":7()", PROBE_LINE, "./x", "src/a b.c", 7},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error err = {0};
		struct probe_spec *probe;

		CHECK(probe_parse(cases[i].text, &probe, &err) == 0 &&
			      probe->kind == cases[i].kind &&
			      !strcmp(probe->file.glob.text ? probe->file.glob.text : "",
				      cases[i].file) &&
			      !strcmp(probe->name.text, cases[i].name) &&
			      probe->number == cases[i].number,
		      "%s: %s", cases[i].text, err.text);
		probe_free(probe);
	}
}

static void mistakes_are_given_their_column(void)
{
	static const struct {
		const char *text, *column, *words;
	} cases[] = {
		{"uprobe:", "column 8 ", "a name"},
		{"uprobe:/bin/x", "column 14 ", "a function after the file"},
		{"uprobe:/a b:f", "column 10 ", "double quotes"},
		{"uprobe:a:b:c", "column 11 ", "uprobe:FILE:FUNCTION"},
		{"uprobe:f+", "column 10 ", "an offset"},
		{"uprobe:f+x", "column 10 ", "an offset"},
		{"uprobe:f+1z", "column 10 ", "number"},
		{"uprobe:f+*x", "column 11 ", "the end"},
		{"uprobe:+4", "column 8 ", "follows a name"},
		{"uprobe:f+99999999999999999999", "column 10 ", "64 bits"},
		{"uprobe:0x10", "column 8 ", "needs its file"},
		{"uprobe:a:4096", "column 10 ", "0x"},
		{"uprobe:a:0x10+4", "column 14 ", "the end"},
		{"uretprobe:f+4", "column 12 ", "whole function"},
		{"uretprobe:a:0x10", "column 13 ", "function's name"},
		{"line:a.c", "column 9 ", "line number"},
		{"line:x:a.c", "column 11 ", "line number"},
		{"line:a.c:x", "column 10 ", "line number"},
		{"line:a.c:0", "column 10 ", "from 1"},
		{"line:a.c:1-3", "column 11 ", "the end"},
		{"line:a:b:1:2", "column 11 ", "line:FILE:SOURCE:LINE"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error err = {0};
		struct probe_spec *probe;

		CHECK(probe_parse(cases[i].text, &probe, &err) == -EINVAL &&
			      starts_with(err.text, cases[i].column) &&
			      strstr(err.text, cases[i].words),
		      "%s: %s", cases[i].text, err.text);
		probe_free(probe);
	}
}

static bool matches(char *pattern, const char *name)
{
	return glob_matches(&(struct glob){pattern, false}, name, strlen(name));
}

static void the_star_of_a_go_receiver_is_no_wildcard(void)
{
	char one[] = "main.(*T).M", any[] = "main.(*).M", some[] = "main.(**T).*";

	CU_ASSERT(matches(one, "main.(*T).M") && !matches(one, "main.(*BigT).M"));
	CU_ASSERT(!glob_has_wildcards(&(struct glob){one, false}));
	CU_ASSERT(matches(any, "main.(*T).M") && matches(some, "main.(*BigT).M"));
}

static void suffixes_tell_what_the_compiler_did(void)
{
	static const struct {
		const char *name, *stem;
		enum function_role role;
	} cases[] = {
		{"f", "f", FUNCTION_WHOLE},
		{"f.constprop.0.isra.12@@V", "f", FUNCTION_CLONE},
		{"f.lto_priv.0", "f", FUNCTION_CLONE},
		{"_ZL1fv.__uniq.123.llvm.456", "_ZL1fv", FUNCTION_CLONE},
		{"f.part.0.isra.0", "f", FUNCTION_PART},
		{"f.part.0.cold", "f", FUNCTION_COLD},
		{"f.cold.1", "f", FUNCTION_COLD},
		{"f._omp_fn.0", "f._omp_fn.0", FUNCTION_WHOLE},
		{"f.123", "f", FUNCTION_CLONE},
		{"f.sse4.2.0", "f", FUNCTION_CLONE},
		{"f.cfi", "f", FUNCTION_CLONE},
		{"f.cfi_jt", "f", FUNCTION_THUNK},
		{"__f_veneer", "__f_veneer", FUNCTION_THUNK},
		{"f.__part.12", "f", FUNCTION_COLD},
		{"_Z1fv.resume", "_Z1fv", FUNCTION_OUTLINED},
		{"_ZN1a4b..c1fE", "_ZN1a4b..c1fE", FUNCTION_WHOLE},
		{"_ZN1a4b..c1fE.7", "_ZN1a4b..c1fE", FUNCTION_CLONE},
		{"main.init.0", "main.init.0", FUNCTION_WHOLE},
		{"main.part", "main.part", FUNCTION_WHOLE},
		{".cold", ".cold", FUNCTION_WHOLE},
		{".1", ".1", FUNCTION_WHOLE},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct name_parts parts = name_split(cases[i].name);

		CHECK(span_equals(parts.stem, span_of(cases[i].stem)) &&
			      parts.role == cases[i].role,
		      "%s", cases[i].name);
	}
}

UNIT_MAIN("function text", TEST(each_form_gives_its_parts), TEST(mistakes_are_given_their_column),
	  TEST(the_star_of_a_go_receiver_is_no_wildcard), TEST(suffixes_tell_what_the_compiler_did))
