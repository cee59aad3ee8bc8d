#include "probe_text.h"

#include <ctype.h>
#include <string.h>

#define ENTRY "uprobe:"
#define RETURN "uretprobe:"

size_t probe_text_token(const char *text)
{
	size_t length = 1;

	if (*text != '"')
		return length;
	while (text[length] && text[length] != '"')
		length += text[length] == '\\' && text[length + 1] ? 2 : 1;
	return length + (text[length] == '"');
}

bool probe_text_has_filter(const char *text)
{
	for (text += strspn(text, SPACES); *text; text += probe_text_token(text))
		if (strchr(SPACES ")", *text) && starts_with(text + 1, "if") &&
		    !isalnum((uint8_t)text[3]) && text[3] != '_')
			return true;
	return false;
}

/* Parentheses that are no list of fields: main.(*T).Method and T::operator(). */
static size_t parentheses_in_name(const char *name, size_t at)
{
	size_t length = strcspn(name + at, ")") + 1;
	size_t keyword = strlen("::operator");

	if (at && name[at - 1] == '.' && starts_with(name + at + length - 1, ")."))
		return length;
	return at >= keyword && starts_with(name + at - keyword, "::operator()") ? length : 0;
}

/* What follows `kind` up to the fields or the filter; NULL if the probe is of another kind. */
static const char *name_after(const char *kind, const char *text, size_t *length)
{
	text += strspn(text, SPACES);
	if (!starts_with(text, kind) || text[strlen(kind)] == ':')
		return NULL;
	text += strlen(kind);
	for (*length = 0; !strchr(SPACES, text[*length]);) {
		size_t step = text[*length] == '(' ? parentheses_in_name(text, *length)
						   : probe_text_token(text + *length);

		if (!step)
			break;
		*length += step;
	}
	return text;
}

/* FUNCTION+OFFSET, FUNCTION+* or 0xADDRESS. */
static bool names_instructions(const char *name, size_t length)
{
	const char *end = name + length;
	const char *word = end - (length && end[-1] == '*');
	bool is_star = word < end;

	while (!is_star && word > name && isalnum((uint8_t)word[-1]))
		word--;
	if (word == name || word == end || !(is_star || isdigit((uint8_t)*word)))
		return false;
	if (word[-1] == '+')
		return !memmem(name, length, "operator+*", strlen("operator+*"));
	return !is_star && word[-1] == ':';
}

bool probe_text_names_entries(const char *text)
{
	size_t length;
	const char *name = name_after(ENTRY, text, &length);

	return name && !names_instructions(name, length);
}

char *probe_text_of_returns(const char *text, const char *fields)
{
	size_t length = 0;
	const char *name = name_after(ENTRY, text, &length);

	return print_text(RETURN "%.*s%s", (int)length, name ? name : "", fields);
}

bool probe_text_is_return_of(const char *text, const char *entry)
{
	size_t length, entry_length;
	const char *name = name_after(RETURN, text, &length);
	const char *entry_name = name ? name_after(ENTRY, entry, &entry_length) : NULL;

	return entry_name && length == entry_length && !memcmp(name, entry_name, length);
}

bool probe_text_same_hits(const char *text, const char *other)
{
	size_t length, other_length;
	const char *name = name_after("", text, &length);
	const char *other_name = name_after("", other, &other_length);

	if (!name || !other_name || length != other_length || memcmp(name, other_name, length) != 0)
		return false;
	/* A filter can name a field, which each probe may define in its own way. */
	if (probe_text_has_filter(text) || probe_text_has_filter(other))
		return !strcmp(name, other_name);
	return true;
}
