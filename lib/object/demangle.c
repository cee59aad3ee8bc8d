#include "object/demangle.h"

#include <dlfcn.h>

#define RUST_HASH "::h0123456789abcdef"

static const char *const libraries[] = {"libstdc++.so.6", "libc++abi.so.1"};

/* What a demangler writes of its own accord, for an abbreviation in the mangled name. */
static const char vocabulary[] =
	"std allocator basic_string basic_istream basic_ostream basic_iostream char_traits "
	"operator "
	"new delete co_await anonymous namespace lambda unnamed type abi unsigned short long "
	"__int128 double __float128 _Float16 _Float32x _Float64x _Float128x bfloat16_t half "
	"decimal32 decimal64 decimal128 void bool wchar_t char8_t char16_t char32_t const volatile "
	"restrict decltype nullptr_t auto true false noexcept throw sizeof alignof this parm "
	"default arg literal virtual thunk to covariant return TLS init wrapper function for "
	"transaction_safe clone hidden alias _Complex _Imaginary __vector static_cast const_cast "
	"dynamic_cast reinterpret_cast ull";

static void load(struct demangler *demangler)
{
	for (size_t i = 0; !demangler->library && i < ARRAY_SIZE(libraries); i++)
		demangler->library = dlopen(libraries[i], RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
	if (!demangler->library)
		return;
	*(void **)&demangler->demangle = dlsym(demangler->library, "__cxa_demangle");
	/* In a static program, the library brings a C library with a heap of its own. */
	*(void **)&demangler->release = dlsym(RTLD_DEFAULT, "free");
	if (!demangler->release)
		*(void **)&demangler->release = dlsym(demangler->library, "free");
}

bool demangler_available(struct demangler *demangler)
{
	if (!demangler->sought)
		load(demangler);
	demangler->sought = true;
	return demangler->demangle && demangler->release;
}

void demangler_free(struct demangler *demangler)
{
	if (demangler->library)
		dlclose(demangler->library);
	*demangler = (struct demangler){0};
}

/* Whether the keyword starts at `at`. The brackets and spaces after it mean something else. */
static bool at_operator(const char *start, const char *at)
{
	return starts_with(at, "operator") && !is_word_char(at[strlen("operator")]) &&
	       (at == start || !is_word_char(at[-1]));
}

/* From an opening bracket to after its partner. Within parentheses, < and > may be operators. */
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

/* The last parentheses, unless more of the name follows them. */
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

/* Rust's older scheme is C++'s, with a hash for a last part and no parameters. */
static size_t without_rust_hash(const char *text)
{
	size_t length = strlen(text), size = strlen(RUST_HASH);
	const char *hash = length > size ? text + length - size : "";

	return starts_with(hash, "::h") && strspn(hash + 3, "0123456789abcdef") == size - 3
		       ? length - size
		       : length;
}

int demangle(struct demangler *demangler, struct span mangled, struct demangled *out)
{
	*out = (struct demangled){0};
	if (!name_is_mangled(mangled.text) || !demangler_available(demangler))
		return -EINVAL;

	AUTO_FREE char *copy = strndup(mangled.text, mangled.length);
	int status = -1; /* out of memory */
	char *theirs = copy ? demangler->demangle(copy, NULL, NULL, &status) : NULL;

	if (!theirs)
		return status == -1 ? -ENOMEM : -EINVAL;

	char *text = strndup(theirs, without_rust_hash(theirs));

	demangler->release(theirs);
	if (!text)
		return -ENOMEM;

	const char *end = find_parameters(text);
	/* Only templates show a return type. What precedes a thunk's name is part of it. */
	bool has_type = *end && end[-1] == '>' && !strchr("TG", copy[2]);
	const char *name = has_type ? skip_return_type(text, end) : text;

	*out = (struct demangled){text, {name, (size_t)(end - name)}, end};
	return 0;
}

/* The keyword and its sign, which may look like a bracket. */
static size_t operator_length(const char *at, const char *end)
{
	size_t length = strlen("operator");

	length += strspn(at + length, "<>=-");
	return MIN(length, (size_t)(end - at));
}

size_t demangled_abridge(char *to, struct span name, bool keep_templates)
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
