/*
 * Showing a target's text without letting it steer the terminal. Control characters, C1 and bidi
 * ones included, and invalid UTF-8 are written as \n, \x1b, \u202e and so on.
 */
#pragma once

#include <stdio.h>

/* The most that `size` bytes can grow to, quotes included. */
#define TERMINAL_TEXT_MAX(size) (4 * (size_t)(size) + 2)

/* These write at `to` and return the end. Within quotes, " and \ are escaped too. */
char *terminal_put(char *to, const char *text, size_t size);
char *terminal_put_quoted(char *to, const char *text, size_t size);

/* The columns that terminal_put() takes for this text. */
size_t terminal_width(const char *text, size_t size);

/* Prints escaped text to a stream. Returns the columns that it took. */
size_t terminal_print(FILE *stream, const char *text);

/* Prints "PROGRAM: MESSAGE" as one line on standard error, with the message escaped. */
void terminal_report(const char *program, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
