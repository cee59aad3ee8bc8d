#include "common/unicode.h"

struct range {
	uint32_t first;
	uint32_t last;
};

/* Each table is in order. */
static const struct range controls[] = {
	{0x00, 0x1f},	  {0x7f, 0x9f},	    {0x061c, 0x061c},
	{0x200e, 0x200f}, {0x2028, 0x202e}, {0x2066, 0x2069},
};

/* The common blocks only: a character that is missing here costs a column of alignment. */
static const struct range combining[] = {
	{0x0300, 0x036f}, {0x0483, 0x0489}, {0x0591, 0x05bd},	{0x0610, 0x061a}, {0x064b, 0x065f},
	{0x0e34, 0x0e3a}, {0x0e47, 0x0e4e}, {0x1160, 0x11ff},	{0x1ab0, 0x1aff}, {0x1dc0, 0x1dff},
	{0x200b, 0x200d}, {0x2060, 0x2064}, {0x20d0, 0x20ff},	{0x3099, 0x309a}, {0xfe00, 0xfe0f},
	{0xfe20, 0xfe2f}, {0xfeff, 0xfeff}, {0xe0000, 0xe01ef},
};

static const struct range wide[] = {
	{0x1100, 0x115f},   {0x2e80, 0x303e},	{0x3041, 0x4dbf},   {0x4e00, 0xa4cf},
	{0xac00, 0xd7a3},   {0xf900, 0xfaff},	{0xfe30, 0xfe6f},   {0xff01, 0xff60},
	{0xffe0, 0xffe6},   {0x1f300, 0x1f64f}, {0x1f680, 0x1f6ff}, {0x1f900, 0x1f9ff},
	{0x1fa70, 0x1faff}, {0x20000, 0x3fffd},
};

static bool in_ranges(const struct range *ranges, size_t count, uint32_t code)
{
	for (size_t i = 0; i < count && code >= ranges[i].first; i++)
		if (code <= ranges[i].last)
			return true;
	return false;
}

#define IN_TABLE(table, code) in_ranges(table, sizeof(table) / sizeof((table)[0]), code)

bool unicode_is_control(uint32_t code)
{
	return IN_TABLE(controls, code);
}

size_t unicode_width(uint32_t code)
{
	if (IN_TABLE(combining, code))
		return 0;
	return IN_TABLE(wide, code) ? 2 : 1;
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
