#include "object/names.h"

static const struct suffix {
	const char *text;
	enum function_role role;
	bool needs_number;
} suffixes[] = {
	{".isra", FUNCTION_CLONE, true},	{".constprop", FUNCTION_CLONE, true},
	{".lto_priv", FUNCTION_CLONE, true},	{".clone", FUNCTION_CLONE, true},
	{".localalias", FUNCTION_CLONE, false}, {".llvm", FUNCTION_CLONE, true},
	{".__uniq", FUNCTION_CLONE, true},	{".specialized", FUNCTION_CLONE, true},
	{".argprom", FUNCTION_CLONE, false},	{".argelim", FUNCTION_CLONE, false},
	{".part", FUNCTION_PART, true},		{".cold", FUNCTION_COLD, false},
};

/* The length without any ".N" at the end. */
static size_t without_numbers(struct span name)
{
	for (size_t end = name.length, at = end;; end = --at) {
		while (at > 0 && is_digit(name.text[at - 1]))
			at--;
		if (at == end || at == 0 || name.text[at - 1] != '.')
			return end;
	}
}

static const struct suffix *take_suffix(struct span *name)
{
	size_t end = without_numbers(*name);
	const char *dot = memrchr(name->text, '.', end);

	if (!dot || dot == name->text)
		return NULL;

	struct span word = {dot, (size_t)(name->text + end - dot)};

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		if (span_equals(word, span_of(suffixes[i].text)) &&
		    (end < name->length || !suffixes[i].needs_number)) {
			name->length = (size_t)(dot - name->text);
			return &suffixes[i];
		}
	}
	return NULL;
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
	for (const struct suffix *suffix; (suffix = take_suffix(&parts.stem));)
		parts.role = MAX(parts.role, suffix->role);
	return parts;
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
