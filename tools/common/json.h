/* JSON strings from bytes that nobody vouches for. They are also safe to show on a terminal. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* The most that `size` bytes can grow to, quotes included. */
#define JSON_STRING_MAX(size) (6 * (size_t)(size) + 2)

/*
 * Writes a quoted string at `to` and returns its end. Invalid UTF-8 becomes U+FFFD and sets
 * *lossy, which is otherwise left as it was. `lossy` may be NULL.
 */
char *json_put_string(char *to, const char *text, size_t size, bool *lossy);

/* Prints a quoted string to a stream, or null for NULL. Returns whether anything became U+FFFD. */
bool json_print_string(FILE *stream, const char *text);
