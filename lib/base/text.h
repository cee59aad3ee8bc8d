/* Strings and their characters. Unlike <ctype.h>, nothing here follows the host's locale. */
#pragma once

#include <string.h>

#include "base/util.h"

/* Formats into a new string. NULL if memory ran out. */
char *format_new(const char *format, ...) PRINTF_LIKE(1, 2);

static inline bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *start, const char *end, const char *suffix)
{
	size_t length = strlen(suffix);

	return (size_t)(end - start) >= length && memcmp(end - length, suffix, length) == 0;
}

static inline const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static inline bool is_space(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline bool is_word_char(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_digit(c);
}

/* The value of a hexadecimal digit; 16 for any other character. */
static inline unsigned int digit_value(char c)
{
	if (is_digit(c))
		return (unsigned int)(c - '0');
	return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (unsigned int)((c | 0x20) - 'a' + 10) : 16;
}
