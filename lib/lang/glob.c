#include "lang/glob.h"

#include <string.h>

/* A place in a text. With `widen`, each "-" reads as two underscores. */
struct reader {
	const char *at;
	const char *end;
	bool widen;
	bool halfway;
	const char *start;
};

static struct reader reader_over(const char *text, size_t length, bool widen)
{
	return (struct reader){text, text + length, widen, false, text};
}

/* The next byte, or -1 at the end. */
static int peek(const struct reader *reader)
{
	if (reader->at == reader->end)
		return -1;
	return reader->widen && *reader->at == '-' ? '_' : (uint8_t)*reader->at;
}

static void step(struct reader *reader)
{
	if (reader->widen && *reader->at == '-')
		reader->halfway = !reader->halfway;
	if (!reader->halfway)
		reader->at++;
}

static void step_character(struct reader *reader)
{
	do
		step(reader);
	while (peek(reader) >= 0x80 && peek(reader) < 0xc0);
}

/* The star in Go's main.(*T).Method stands for itself. */
static bool is_any_run(const char *start, const char *at)
{
	return *at == '*' && !(at - start >= 2 && at[-2] == '.' && at[-1] == '(' && at[1] != ')');
}

static bool at_any_run(const struct reader *pattern)
{
	return pattern->at < pattern->end && is_any_run(pattern->start, pattern->at);
}

/* Only the last star ever needs to take more, so this is at worst quadratic. */
static bool match(struct reader pattern, struct reader name)
{
	struct reader after_star = {0};
	struct reader resume = {0};

	while (peek(&name) >= 0) {
		if (at_any_run(&pattern)) {
			step(&pattern);
			if (peek(&pattern) < 0)
				return true;
			after_star = pattern;
			resume = name;
		} else if (peek(&pattern) == '?') {
			step(&pattern);
			step_character(&name);
		} else if (peek(&pattern) == peek(&name)) {
			step(&pattern);
			step(&name);
		} else if (after_star.at) {
			step_character(&resume);
			pattern = after_star;
			name = resume;
		} else {
			return false;
		}
	}
	while (at_any_run(&pattern))
		step(&pattern);
	return peek(&pattern) < 0;
}

bool glob_has_wildcards(const struct glob *glob)
{
	for (const char *at = glob->text; at && !glob->literal && *at; at++)
		if (*at == '?' || is_any_run(glob->text, at))
			return true;
	return false;
}

bool glob_matches(const struct glob *glob, const char *name, size_t length)
{
	if (!glob->text)
		return true;

	size_t own_length = strlen(glob->text);

	if (glob->literal)
		return own_length == length && !memcmp(glob->text, name, length);
	return match(reader_over(glob->text, own_length, false), reader_over(name, length, false));
}

bool glob_matches_marker(const struct glob *glob, const char *name)
{
	size_t length = strlen(name);

	if (glob_matches(glob, name, length))
		return true;
	return !glob->literal && match(reader_over(glob->text, strlen(glob->text), true),
				       reader_over(name, length, true));
}

/* Copies the start of a text in lower case with its dashes widened, and returns the length. */
static size_t fold(char to[DISTANCE_MAX_LENGTH + 1], const char *text)
{
	struct reader reader = reader_over(text, strlen(text), true);
	size_t length = 0;

	for (; length < DISTANCE_MAX_LENGTH && peek(&reader) >= 0; step(&reader)) {
		int byte = peek(&reader);

		to[length++] = (char)(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
	}
	to[length] = '\0';
	return length;
}

/* The edit distance, in which wildcards absorb characters at no cost. */
size_t glob_distance(const struct glob *glob, const char *name)
{
	char wanted[DISTANCE_MAX_LENGTH + 1];
	char offered[DISTANCE_MAX_LENGTH + 1];
	size_t row[DISTANCE_MAX_LENGTH + 1];

	if (glob_matches_marker(glob, name))
		return 0;

	size_t wanted_length = fold(wanted, glob->text);
	size_t length = fold(offered, name);

	/* A piece of the name is a near miss, however much of it is left out. */
	if (wanted_length > 1 && strstr(offered, wanted))
		return 1;
	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (size_t i = 0; i < wanted_length; i++) {
		size_t gap = wanted[i] != '*';
		size_t diagonal = row[0];

		row[0] += gap;
		for (size_t j = 1; j <= length; j++) {
			bool same = wanted[i] == offered[j - 1] || wanted[i] == '?';
			size_t replaced = diagonal + (same ? 0 : gap);

			diagonal = row[j];
			row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + gap);
		}
	}
	return MAX(row[length], 1);
}
