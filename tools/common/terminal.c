#include "common/terminal.h"

#include <stdarg.h>

#include "common/put.h"
#include "common/unicode.h"

#define REPORT_MAX 8192

/* One character as it is shown. */
struct glyph {
	size_t consumed;
	size_t size;
	size_t width;
	char text[8];
};

static char *put_escape(char *to, uint32_t code, const char *first_byte)
{
	switch (code) {
	case '\n':
		return put_literal(to, "\\n");
	case '\r':
		return put_literal(to, "\\r");
	case '\t':
		return put_literal(to, "\\t");
	default:
		if (code < 0x80 || code == UNICODE_INVALID)
			return put_hex_bytes(put_literal(to, "\\x"), first_byte, 1);
		return put_hex_bytes(put_literal(to, "\\u"),
				     (uint8_t[]){(uint8_t)(code >> 8), (uint8_t)code}, 2);
	}
}

static struct glyph glyph_at(const char *text, size_t size)
{
	uint32_t code;
	struct glyph glyph = {.consumed = utf8_decode(text, size, &code)};

	if (code == UNICODE_INVALID)
		glyph.consumed = 1;
	if (code == UNICODE_INVALID || unicode_is_control(code)) {
		glyph.size = (size_t)(put_escape(glyph.text, code, text) - glyph.text);
		glyph.width = glyph.size;
	} else {
		memcpy(glyph.text, text, glyph.consumed);
		glyph.size = glyph.consumed;
		glyph.width = unicode_width(code);
	}
	return glyph;
}

static char *put_text(char *to, const char *text, size_t size, bool quoted)
{
	for (size_t at = 0; at < size;) {
		uint8_t byte = (uint8_t)text[at];

		if (byte >= ' ' && byte < 0x7f) {
			if (quoted && (byte == '"' || byte == '\\'))
				*to++ = '\\';
			*to++ = text[at++];
			continue;
		}

		struct glyph glyph = glyph_at(text + at, size - at);

		to = put_bytes(to, glyph.text, glyph.size);
		at += glyph.consumed;
	}
	return to;
}

char *terminal_put(char *to, const char *text, size_t size)
{
	return put_text(to, text, size, false);
}

char *terminal_put_quoted(char *to, const char *text, size_t size)
{
	return put_literal(put_text(put_literal(to, "\""), text, size, true), "\"");
}

/* Measures, and prints too if there is a stream. */
static size_t show(FILE *stream, const char *text, size_t size)
{
	size_t width = 0;

	for (size_t at = 0; at < size;) {
		size_t run = at;

		while (at < size && (uint8_t)text[at] >= ' ' && (uint8_t)text[at] < 0x7f)
			at++;
		width += at - run;
		if (stream)
			fwrite(text + run, 1, at - run, stream);
		if (at == size)
			break;

		struct glyph glyph = glyph_at(text + at, size - at);

		if (stream)
			fwrite(glyph.text, 1, glyph.size, stream);
		width += glyph.width;
		at += glyph.consumed;
	}
	return width;
}

size_t terminal_width(const char *text, size_t size)
{
	return show(NULL, text, size);
}

size_t terminal_print(FILE *stream, const char *text)
{
	return show(stream, text, strlen(text));
}

void terminal_report(const char *program, const char *format, ...)
{
	char message[REPORT_MAX];
	char escaped[TERMINAL_TEXT_MAX(REPORT_MAX)];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	*terminal_put(escaped, message, strlen(message)) = '\0';
	fprintf(stderr, "%s: %s\n", program, escaped);
}
