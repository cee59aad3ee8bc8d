#include "common/json.h"

#include "common/put.h"
#include "common/unicode.h"

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

static bool is_plain(uint8_t byte)
{
	return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\';
}

/* is_plain() for eight bytes. Only a byte that is not plain can borrow or carry into the next. */
static bool all_plain(uint64_t word)
{
	uint64_t low = word - EACH_BYTE(' ');
	uint64_t high = word | (word + EACH_BYTE(1));
	uint64_t quote = (word ^ EACH_BYTE('"')) - EACH_BYTE(1);
	uint64_t backslash = (word ^ EACH_BYTE('\\')) - EACH_BYTE(1);

	return !((low | high | quote | backslash) & EACH_BYTE(0x80));
}

/* Writes the character at *text, which is not plain, and steps past it. */
static char *put_special(char *to, const char **text, const char *end, bool *lossy)
{
	const char *start = *text;
	uint32_t code;
	size_t length = utf8_decode(start, (size_t)(end - start), &code);

	*text += length;
	switch (code) {
	case '"':
		return put_literal(to, "\\\"");
	case '\\':
		return put_literal(to, "\\\\");
	case '\n':
		return put_literal(to, "\\n");
	case '\r':
		return put_literal(to, "\\r");
	case '\t':
		return put_literal(to, "\\t");
	case UNICODE_INVALID:
		if (lossy)
			*lossy = true;
		return put_literal(to, "\xef\xbf\xbd");
	default:
		if (!unicode_is_control(code))
			return put_bytes(to, start, length);
		return put_hex_bytes(put_literal(to, "\\u"),
				     (uint8_t[]){(uint8_t)(code >> 8), (uint8_t)code}, 2);
	}
}

char *json_put_string(char *to, const char *text, size_t size, bool *lossy)
{
	const char *end = text + size;
	uint64_t word;

	*to++ = '"';
	while (text < end) {
		for (; (size_t)(end - text) >= sizeof(word); text += sizeof(word)) {
			memcpy(&word, text, sizeof(word));
			if (!all_plain(word))
				break;
			to = put_bytes(to, &word, sizeof(word));
		}
		while (text < end && is_plain((uint8_t)*text))
			*to++ = *text++;
		if (text < end)
			to = put_special(to, &text, end, lossy);
	}
	*to++ = '"';
	return to;
}

bool json_print_string(FILE *stream, const char *text)
{
	bool lossy = false;

	if (!text) {
		fputs("null", stream);
		return false;
	}
	putc('"', stream);
	for (const char *end = text + strlen(text); text < end;) {
		char piece[JSON_STRING_MAX(1)];
		const char *run = text;

		while (is_plain((uint8_t)*text))
			text++;
		fwrite(run, 1, (size_t)(text - run), stream);
		if (text < end)
			fwrite(piece, 1, (size_t)(put_special(piece, &text, end, &lossy) - piece),
			       stream);
	}
	putc('"', stream);
	return lossy;
}
