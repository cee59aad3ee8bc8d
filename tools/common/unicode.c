#include "common/unicode.h"

#include <locale.h>
#include <wchar.h>

#include "base/util.h"

struct range {
	uint32_t first;
	uint32_t last;
};

/* In ascending order. */
static const struct range controls[] = {
	{0x00, 0x1f},	  {0x7f, 0x9f},	    {0x061c, 0x061c},
	{0x200e, 0x200f}, {0x2028, 0x202e}, {0x2066, 0x2069},
};

bool unicode_is_control(uint32_t code)
{
	for (size_t i = 0; i < ARRAY_SIZE(controls) && code >= controls[i].first; i++)
		if (code <= controls[i].last)
			return true;
	return false;
}

/*
 * wcwidth() knows only ASCII under LANG=C, while what we print is UTF-8 under any locale. So it is
 * asked under libc's own C.UTF-8, without a change to the locale of the rest of the program.
 */
size_t unicode_width(uint32_t code)
{
	static locale_t utf8;
	static bool is_loaded;

	if (!is_loaded)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
	is_loaded = true;

	locale_t before = uselocale(utf8);
	int width = wcwidth((wchar_t)code);

	uselocale(before);
	return width < 0 ? 1 : (size_t)width;
}

/* The second byte's range rules out overlong forms, surrogates and values past U+10FFFF. */
static struct range second_byte(uint8_t lead)
{
	switch (lead) {
	case 0xe0:
		return (struct range){0xa0, 0xbf};
	case 0xed:
		return (struct range){0x80, 0x9f};
	case 0xf0:
		return (struct range){0x90, 0xbf};
	case 0xf4:
		return (struct range){0x80, 0x8f};
	default:
		return (struct range){0x80, 0xbf};
	}
}

size_t utf8_decode(const char *text, size_t size, uint32_t *code)
{
	const uint8_t *bytes = (const uint8_t *)text;
	uint8_t lead = bytes[0];

	*code = lead < 0x80 ? lead : UNICODE_INVALID;
	if (lead < 0xc2 || lead > 0xf4)
		return 1;

	size_t length = 2U + (lead >= 0xe0) + (lead >= 0xf0);
	struct range allowed = second_byte(lead);
	uint32_t value = lead & (0x7fU >> length);

	for (size_t i = 1; i < length; i++) {
		if (i == size || bytes[i] < allowed.first || bytes[i] > allowed.last)
			return i;
		value = value << 6 | (bytes[i] & 0x3fU);
		allowed = (struct range){0x80, 0xbf};
	}
	*code = value;
	return length;
}

bool utf8_is_valid(const char *text, size_t size)
{
	uint32_t code = 0;

	for (size_t at = 0; at < size && code != UNICODE_INVALID;)
		at += utf8_decode(text + at, size - at, &code);
	return code != UNICODE_INVALID;
}
