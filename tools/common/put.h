/* Formatting without printf. Each function writes at `to`, adds no NUL, and returns the new end. */
#pragma once

#include <stdint.h>
#include <string.h>

#define PUT_NUMBER_MAX 32 /* room for any one number */

static inline char *put_bytes(char *to, const void *data, size_t size)
{
	return mempcpy(to, data, size);
}

#define put_literal(to, literal) put_bytes(to, "" literal, sizeof(literal) - 1)

char *put_unsigned(char *to, uint64_t value);
char *put_signed(char *to, int64_t value);

/* Writes exactly `digits` digits, with leading zeroes. */
char *put_padded(char *to, uint64_t value, size_t digits);

/* Writes "0x" and as few digits as will do. */
char *put_hex(char *to, uint64_t value);

/* Writes two hexadecimal digits for each byte. */
char *put_hex_bytes(char *to, const void *data, size_t size);

/*
 * A short decimal that reads back as the same float of `size` bytes. It always has a point or an
 * exponent, unless it is nan, inf or -inf.
 */
char *put_float(char *to, double value, size_t size);
