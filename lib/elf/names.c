#include "elf/names.h"

enum suffix_form {
	SUFFIX_WORD,
	SUFFIX_NUMBERED, /* a number has to follow */
	SUFFIX_START,	 /* any word that starts so */
};

static const struct suffix {
	const char *text;
	enum function_role role;
	enum suffix_form form;
} suffixes[] = {
	/* gcc */
	{".isra", FUNCTION_CLONE, SUFFIX_NUMBERED},
	{".constprop", FUNCTION_CLONE, SUFFIX_NUMBERED},
	{".lto_priv", FUNCTION_CLONE, SUFFIX_NUMBERED},
	{".clone", FUNCTION_CLONE, SUFFIX_NUMBERED},
	{".localalias", FUNCTION_CLONE, SUFFIX_WORD},
	{".part", FUNCTION_PART, SUFFIX_NUMBERED},
	{".cold", FUNCTION_COLD, SUFFIX_WORD},
	/* LLVM */
	{".llvm", FUNCTION_CLONE, SUFFIX_NUMBERED},
	{".__uniq", FUNCTION_CLONE, SUFFIX_NUMBERED},
	{".specialized", FUNCTION_CLONE, SUFFIX_NUMBERED},
	{".memprof", FUNCTION_CLONE, SUFFIX_NUMBERED},
	{".argprom", FUNCTION_CLONE, SUFFIX_WORD},
	{".argelim", FUNCTION_CLONE, SUFFIX_WORD},
	{".retelim", FUNCTION_CLONE, SUFFIX_WORD},
	{".cfi", FUNCTION_CLONE, SUFFIX_WORD},
	{".cfi_jt", FUNCTION_THUNK, SUFFIX_WORD},
	{".__part", FUNCTION_COLD, SUFFIX_NUMBERED},
	{".eh", FUNCTION_COLD, SUFFIX_WORD},
	/* BOLT */
	{".warm", FUNCTION_COLD, SUFFIX_WORD},
	{".org", FUNCTION_THUNK, SUFFIX_NUMBERED},
	/* Go's assembly, and the wrappers through which it calls Go */
	{".abi0", FUNCTION_CLONE, SUFFIX_WORD},
	/*
	 * Function multiversioning names each version after the first processor feature that it
	 * needs.
	 */
	{".ifunc", FUNCTION_CLONE, SUFFIX_WORD},
	{".default", FUNCTION_CLONE, SUFFIX_WORD},
	{".arch_", FUNCTION_CLONE, SUFFIX_START},
	{"._M", FUNCTION_CLONE, SUFFIX_START},
	{".aes", FUNCTION_CLONE, SUFFIX_START},
	{".avx", FUNCTION_CLONE, SUFFIX_START},
	{".bmi", FUNCTION_CLONE, SUFFIX_START},
	{".fma", FUNCTION_CLONE, SUFFIX_START},
	{".gfni", FUNCTION_CLONE, SUFFIX_START},
	{".mmx", FUNCTION_CLONE, SUFFIX_START},
	{".pclmul", FUNCTION_CLONE, SUFFIX_START},
	{".popcnt", FUNCTION_CLONE, SUFFIX_START},
	{".sse", FUNCTION_CLONE, SUFFIX_START},
	{".ssse3", FUNCTION_CLONE, SUFFIX_START},
	{".vpclmul", FUNCTION_CLONE, SUFFIX_START},
	{".xop", FUNCTION_CLONE, SUFFIX_START},
};

static const char *const thunk_prefixes[] = {
	"__x86_indirect_thunk",
	"__x86_return_thunk",
	"__llvm_retpoline_",
	"__llvm_external_retpoline_",
	"__llvm_lvi_thunk_",
	"__llvm_slsblr_thunk_",
	"__call_indirect_x",
	"__AArch64", /* lld's veneers */
	"__CortexA53843419_",
	"__cfi_", /* a hash of the type, before the function */
	"__typeid_",
	OUTLINED_PREFIX,
};

/* Returns the name's length without any ".N" at its end. */
static size_t without_numbers(struct span name)
{
	for (size_t end = name.length, at = end;; end = --at) {
		while (at > 0 && is_digit(name.text[at - 1]))
			at--;
		if (at == end || at == 0 || name.text[at - 1] != '.')
			return end;
	}
}

static bool suffix_matches(const struct suffix *suffix, struct span word, bool has_number)
{
	if (word.text[1] != suffix->text[1])
		return false;

	struct span text = span_of(suffix->text);

	if (suffix->form == SUFFIX_START)
		word.length = MIN(word.length, text.length);
	return span_equals(word, text) && (has_number || suffix->form != SUFFIX_NUMBERED);
}

/* Names in Rust's older scheme have dots of their own, but end in a capital, unlike a suffix. */
static bool is_lower_case(struct span word)
{
	return strspn(word.text + 1, "abcdefghijklmnopqrstuvwxyz0123456789_") >= word.length - 1;
}

/* Takes off the last suffix and returns what it means; FUNCTION_WHOLE if there is none. */
static enum function_role take_suffix(struct span *name)
{
	size_t end = without_numbers(*name);
	const char *dot = memrchr(name->text, '.', end);
	struct span word = {dot, dot ? (size_t)(name->text + end - dot) : 0};
	bool has_number = end < name->length, is_mangled = name_is_mangled(name->text);

	if (end == 0 || dot == name->text)
		return FUNCTION_WHOLE;
	for (size_t i = 0; dot && i < ARRAY_SIZE(suffixes); i++) {
		if (suffix_matches(&suffixes[i], word, has_number)) {
			name->length = end - word.length;
			return suffixes[i].role;
		}
	}
	/*
	 * An unknown suffix on a mangled name marks outlined code. A demangler would drop the
	 * suffix, and the code would pass for the function itself.
	 */
	if (dot && is_mangled && is_lower_case(word)) {
		name->length = end - word.length;
		return FUNCTION_OUTLINED;
	}
	/*
	 * A bare number only tells apart functions of one name. After other dots the number is part
	 * of a Go name, as in main.init.0.
	 */
	if (!has_number || (dot && !is_mangled))
		return FUNCTION_WHOLE;
	name->length = end;
	return FUNCTION_CLONE;
}

static bool names_thunk(struct span name)
{
	bool is_reserved = starts_with(name.text, "__");

	for (size_t i = 0; (is_reserved || name.text[0] == 'O') && i < ARRAY_SIZE(thunk_prefixes);
	     i++)
		if (starts_with(name.text, thunk_prefixes[i]))
			return true;

	/* The veneers of GNU ld and of mold. */
	const char *end =
		name.text + name.length - (name.length && is_digit(name.text[name.length - 1]));

	return (is_reserved && ends_with(name.text, end, "_veneer")) ||
	       ends_with(name.text, end, "$thunk");
}

struct name_parts name_split(const char *name)
{
	const char *end = strchrnul(name, '@');
	struct span whole = {name, (size_t)(end - name)};
	struct name_parts parts = {.whole = whole, .stem = whole};

	if (*end) {
		parts.is_default = end[1] == '@';
		parts.version = end + 1 + parts.is_default;
	}
	for (enum function_role role; memchr(name, '.', parts.stem.length) &&
				      (role = take_suffix(&parts.stem)) != FUNCTION_WHOLE;)
		parts.role = MAX(parts.role, role);
	if (names_thunk(parts.stem))
		parts.role = FUNCTION_THUNK;
	return parts;
}

bool stems_are_one_function(struct span a, struct span b)
{
	size_t at = 0;

	if (a.length != b.length || !name_is_mangled(a.text))
		return span_equals(a, b);
	while (at < a.length && a.text[at] == b.text[at])
		at++;
	if (at == a.length)
		return true;
	return at > 0 && strchr("CD", a.text[at - 1]) && is_digit(a.text[at]) &&
	       is_digit(b.text[at]) &&
	       memcmp(a.text + at + 1, b.text + at + 1, a.length - at - 1) == 0;
}

struct span name_unqualified(const char *name)
{
	static const char anonymous[] = "N12_GLOBAL__N_1";
	struct span none = {name, 0};
	size_t length = 0;

	if (!name_is_mangled(name))
		return none;

	const char *at = name + 2;

	if (starts_with(at, anonymous))
		at += strlen(anonymous);
	at += *at == 'L'; /* static */
	for (; is_digit(*at) && length < UINT16_MAX; at++)
		length = length * 10 + (size_t)(*at - '0');
	return strnlen(at, length) == length ? (struct span){at, length} : none;
}

struct span name_key(const char *name)
{
	struct span identifier = name_unqualified(name);

	return identifier.length ? identifier : name_split(name).stem;
}
