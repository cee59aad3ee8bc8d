/* UTF-8 decoding, and what a terminal does with a character. None of it depends on the locale. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UNICODE_INVALID UINT32_MAX

/*
 * Decodes the first character of `size` > 0 bytes and returns its length. For ill-formed input
 * *code is UNICODE_INVALID, and the length is that of the part which one U+FFFD replaces.
 */
size_t utf8_decode(const char *text, size_t size, uint32_t *code);

bool utf8_is_valid(const char *text, size_t size);

/*
 * Whether the character steers a terminal or reorders text: C0, DEL, C1, line separators, bidi
 * controls.
 */
bool unicode_is_control(uint32_t code);

/* The columns that a character other than a control takes: 0, 1 or 2. */
size_t unicode_width(uint32_t code);
