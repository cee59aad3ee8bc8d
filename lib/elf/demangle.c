#include "elf/demangle.h"

#include "elf/demangler.h"

/* The words that a demangler can write although the mangled name only abbreviates them. */
static const char vocabulary[] =
	"std allocator basic_string basic_istream basic_ostream basic_iostream char_traits "
	"operator "
	"new delete co_await anonymous namespace lambda unnamed type abi unsigned short long "
	"__int128 double __float128 _Float16 _Float32x _Float64x _Float128x bfloat16_t half "
	"decimal32 decimal64 decimal128 void bool wchar_t char8_t char16_t char32_t const volatile "
	"restrict decltype nullptr_t auto true false noexcept throw sizeof alignof this parm "
	"default arg literal virtual thunk to covariant return TLS init wrapper function for "
	"transaction_safe clone hidden alias _Complex _Imaginary __vector static_cast const_cast "
	"dynamic_cast reinterpret_cast ull "
	"as impl dyn mut fn unsafe extern closure shim str usize isize u8 u16 u32 u64 u128 i8 i16 "
	"i32 i64 i128 f32 f64";

/*
 * Whether the keyword "operator" starts at `at`. Brackets and spaces after it are part of the name.
 */
static bool at_operator(const char *start, const char *at)
{
	return starts_with(at, "operator") && !is_word_char(at[strlen("operator")]) &&
	       (at == start || !is_word_char(at[-1]));
}

/*
 * Skips from an opening bracket to after its partner. Within parentheses, < and > may be operators.
 */
static const char *skip_brackets(const char *at, const char *end)
{
	int round = 0, angle = 0;

	do {
		if (strchr("([{", *at))
			round++;
		else if (strchr(")]}", *at))
			round--;
		else if (round == 0)
			angle += (*at == '<') - (*at == '>');
	} while (++at < end && (round > 0 || angle > 0));
	return at;
}

/* The parameters are in the last parentheses, unless more of the name follows those. */
static const char *find_parameters(const char *text)
{
	const char *close = strrchr(text, ')');
	int depth = 0;

	for (const char *at = close; close && at > text && !strchr(close, ':'); at--) {
		depth += (*at == ')') - (*at == '(');
		if (depth == 0)
			return at;
	}
	return text + strlen(text);
}

static const char *skip_return_type(const char *text, const char *end)
{
	const char *name = text;

	for (const char *at = text; at < end && !at_operator(text, at);) {
		if (*at == ' ' && !starts_with(at, " const::"))
			name = at + 1;
		at = strchr("([{<", *at) ? skip_brackets(at, end) : at + 1;
	}
	return name;
}

int demangle(struct span mangled, struct demangled *out)
{
	*out = (struct demangled){0};
	if (!name_is_mangled(mangled.text))
		return -EINVAL;

	AUTO_FREE char *copy = strndup(mangled.text, mangled.length);
	char *text;
	/* A name in Rust's older scheme is a valid C++ name too, so Rust is tried first. */
	int result = copy ? demangle_rust(copy, &text) : -ENOMEM;

	if (result == 0) {
		*out = (struct demangled){text, span_of(text), "", true};
		return 0;
	}
	if (result == -EINVAL)
		result = demangle_cxx(copy, &text);
	if (result < 0)
		return result;

	const char *end = find_parameters(text);
	/*
	 * Only templates show a return type. The words before a thunk's name are part of the name.
	 */
	bool has_type = *end && end > text && end[-1] == '>' && !strchr("TG", copy[2]);
	const char *name = has_type ? skip_return_type(text, end) : text;

	*out = (struct demangled){text, {name, (size_t)(end - name)}, end, false};
	return 0;
}

/* Measures the keyword "operator" with its sign, which may look like a bracket. */
static size_t operator_length(const char *at, const char *end)
{
	size_t length = strlen("operator");

	length += strspn(at + length, "<>=-");
	return MIN(length, (size_t)(end - at));
}

static size_t abridge_cxx(char *to, struct span name, bool keep_templates)
{
	static const char anonymous[] = "(anonymous namespace)::";
	const char *end = name.text + name.length;
	size_t length = 0;

	for (const char *at = name.text; at < end;) {
		if (starts_with(at, anonymous)) {
			at += strlen(anonymous);
		} else if (starts_with(at, "[abi:") || (*at == '<' && !keep_templates)) {
			at = skip_brackets(at, end);
		} else {
			size_t size = at_operator(name.text, at) ? operator_length(at, end) : 1;

			memcpy(to + length, at, size);
			length += size;
			at += size;
		}
	}
	while (length > 0 && to[length - 1] == ' ')
		length--;
	return length;
}

/*
 * Finds the first `word` outside angle brackets, or else `end`. The ">" of "->" closes no bracket.
 */
static const char *find_outermost(const char *at, const char *end, const char *word)
{
	for (int depth = 0; at < end; at++) {
		if (depth == 0 && starts_with(at, word))
			return at;
		if (starts_with(at, "->") && at + 1 < end)
			at++;
		else
			depth += (*at == '<') - (*at == '>');
	}
	return end;
}

static char *copy_without_generics(char *to, const char *at, const char *end)
{
	for (const char *start = to; at < end;) {
		bool is_turbofish = starts_with(at, "::<");

		if (is_turbofish || (*at == '<' && to > start && is_word_char(to[-1])))
			at = find_outermost(at + (is_turbofish ? 3 : 1), end, ">") + 1;
		else
			*to++ = *at++;
	}
	return to;
}

/*
 * A method is "<Type as Trait>::f" or "<Type>::f". In the older scheme it may also be "Type::f",
 * "module::<impl Trait for Type>::f" or "module::<impl Type>::f".
 */
static size_t abridge_rust(char *start, struct span name, bool keep_trait)
{
	const char *end = name.text + name.length;
	const char *impl = find_outermost(name.text, end, "::<impl ");
	const char *type = impl < end ? impl + strlen("::<impl ") : name.text + 1;

	if (impl == end && name.text[0] != '<')
		return (size_t)(copy_without_generics(start, name.text, end) - start);

	const char *close = find_outermost(type, end, ">");
	const char *word = impl < end ? " for " : " as ";
	const char *middle = find_outermost(type, close, word);
	const char *type_end = middle, *trait = middle + strlen(word), *trait_end = close;
	char *to = start;

	if (middle < close && impl < end) {
		trait_end = middle;
		type_end = close;
		trait = type;
		type = middle + strlen(word);
	}
	keep_trait &= middle < close && close < end;
	if (keep_trait)
		*to++ = '<';
	to = copy_without_generics(to, type, type_end);
	if (keep_trait) {
		to = copy_without_generics(mempcpy(to, " as ", strlen(" as ")), trait, trait_end);
		*to++ = '>';
	}
	return (size_t)(copy_without_generics(to, close + 1, end) - start);
}

size_t demangled_abridge(char *to, const struct demangled *source, bool keep_brackets)
{
	return (source->is_rust ? abridge_rust : abridge_cxx)(to, source->name, keep_brackets);
}

struct span demangled_clue(struct span text)
{
	struct span best = {text.text, 0};

	for (size_t at = 0; at < text.length; at++) {
		struct span word = {text.text + at, 0};

		for (; at < text.length && is_word_char(text.text[at]); at++)
			word.length++;
		if (word.length > best.length && word.text[0] > '9' &&
		    !memmem(vocabulary, sizeof(vocabulary), word.text, word.length))
			best = word;
	}
	return best;
}

static void add_clue(struct clues *clues, struct span word)
{
	if (word.length && clues->count < ARRAY_SIZE(clues->words))
		memcpy(clues->words[clues->count++], word.text,
		       MIN(word.length, sizeof(clues->words[0]) - 1));
}

/* Spaces may be left out of types and operators, so only the scopes before those give more. */
struct clues demangled_clues(struct span text)
{
	struct span longest = demangled_clue(text);
	struct clues clues = {0};
	size_t end = 0;

	add_clue(&clues, longest);
	while (end < text.length && (is_word_char(text.text[end]) || text.text[end] == ':') &&
	       !starts_with(text.text + end, "operator"))
		end++;
	for (size_t start = end; end > 0; end = start = start - (start > 0)) {
		while (start > 0 && text.text[start - 1] != ':')
			start--;
		if (text.text + start != longest.text)
			add_clue(&clues,
				 demangled_clue((struct span){text.text + start, end - start}));
	}
	return clues;
}

bool clues_are_in(const struct clues *clues, const char *mangled)
{
	for (size_t i = 0; i < clues->count; i++)
		if (!strstr(mangled, clues->words[i]))
			return false;
	return true;
}
