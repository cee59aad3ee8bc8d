/* The routines that compare texts where they lie. They do what ir/operators.c does. */
#include "runtime/texts.h"

#include "runtime/routines/pages.h"
#include "runtime/routines/words.h"

/* How many of `size` bytes in one page come before a NUL. It reads only aligned words. */
INLINED uint64_t bytes_to_nul(uint64_t runtime_address, uint64_t size)
{
	uint64_t skipped = runtime_address % sizeof(uint64_t), at = 0;
	const uint8_t *from = pointer_to(runtime_address - skipped);
	uint64_t nul = find_nul(*(const any_word *)from | ((UINT64_C(1) << 8 * skipped) - 1));

	while (!nul && (at += sizeof(uint64_t)) < skipped + size)
		nul = find_nul(*(const any_word *)(from + at));
	return nul ? lesser(size, at + bytes_before(nul) - skipped) : size;
}

/*
 * Measures the text at `last`, of at most `held` bytes, which ends at a NUL if `argument` is set.
 * Its size becomes `held`. If memory is not readable it fails, with that address in `last`.
 */
ROUTINE(measure_text)
{
	uint64_t count = 0;

	while (count < call->held) {
		uint64_t at = call->last + count;
		uint64_t size = lesser(call->held - count, rest_of_page(at));

		if (!page_is_readable(call->link, at)) {
			if (count < call->link->string_size) {
				call->last = at;
				return false;
			}
			count++;
			break;
		}

		uint64_t found = call->argument ? bytes_to_nul(at, size) : size;

		count += found;
		if (found < size)
			break;
	}
	call->held = count > call->link->string_size ? (count - 1) | TEXT_IS_CUT : count;
	return true;
}

/* The same for `held` units of two or four bytes. It gives their bytes, and does not cut. */
ROUTINE(measure_wide)
{
	uint64_t unit = call->argument & ~WIDE_ENDS_AT_NUL, count = 0, bits = 0;

	for (call->held *= unit; count < call->held;) {
		uint64_t at = call->last + count;

		if ((!count || at % SMALLEST_PAGE == 0) && !page_is_readable(call->link, at)) {
			call->last += count & -unit;
			return false;
		}
		bits |= *(const uint8_t *)pointer_to(at);
		if (++count & (unit - 1))
			continue;
		if (!bits && call->argument & WIDE_ENDS_AT_NUL)
			call->held = count - unit;
		bits = 0;
	}
	return true;
}

struct measured {
	const uint8_t *data;
	uint64_t size;
};

/* The first of two texts waits in the frame, at the offset `argument`. */
INLINED const struct measured *first_text(const struct call *call)
{
	return pointer_to(frame_address() + call->argument);
}

INLINED bool begin_alike(const uint8_t *a, const uint8_t *b, uint64_t size)
{
	for (uint64_t i = 0; i < size; i++)
		if (a[i] != b[i])
			return false;
	return true;
}

/* Whether the first text equals that in `last` and `held`. It fails if one is cut too short. */
ROUTINE(compare_texts)
{
	uint64_t a = first_text(call)->size, b = call->held;
	uint64_t common = lesser(a & ~TEXT_IS_CUT, b & ~TEXT_IS_CUT);

	/* A whole text that is no longer than the other's known part differs, unless in no way. */
	call->last = (a == b || (a != common && b != common)) &&
		     begin_alike(first_text(call)->data, pointer_to(call->last), common);
	return !call->last || !((a | b) & TEXT_IS_CUT);
}

INLINED const uint8_t *after_character(const uint8_t *at, const uint8_t *end)
{
	do
		at++;
	while (at < end && (*at & 0xc0) == 0x80);
	return at;
}

/* After a star, the next character at which the rest of a pattern may match, if it begins so. */
INLINED const uint8_t *next_candidate(const uint8_t *at, const uint8_t *end, uint8_t first)
{
	if (first == '?' || first == '*' || (first & 0xc0) == 0x80)
		return after_character(at, end);
	do
		at++;
	while (at < end && *at != first);
	return at;
}

INLINED bool matches_whole(const uint8_t *at, const uint8_t *end, const uint8_t *wanted,
			   const uint8_t *wanted_end)
{
	const uint8_t *after_star = NULL, *resume = NULL;

	while (at < end) {
		int next = wanted < wanted_end ? *wanted++ : -1;

		if (next == '*') {
			if (wanted == wanted_end)
				return true;
			after_star = wanted;
			resume = at;
		} else if (next == '?') {
			at = after_character(at, end);
		} else if (next == *at) {
			at++;
		} else if (after_star) {
			at = resume = next_candidate(resume, end, *after_star);
			wanted = after_star;
		} else {
			return false;
		}
	}
	while (wanted < wanted_end && *wanted == '*')
		wanted++;
	return wanted == wanted_end;
}

/*
 * Whether what comes before the pattern's first wildcard rules out all that begins as `text` does.
 */
INLINED bool start_rules_out(const uint8_t *text, uint64_t size, const uint8_t *pattern,
			     uint64_t pattern_size)
{
	for (uint64_t i = 0; i < pattern_size; i++) {
		if (i == size || pattern[i] == '*' || pattern[i] == '?')
			return false;
		if (pattern[i] != text[i])
			return true;
	}
	return true;
}

/*
 * Whether the first text matches the pattern in `last` and `held`. It fails as compare_texts does.
 */
ROUTINE(match_pattern)
{
	const struct measured *text = first_text(call);
	const uint8_t *pattern = pointer_to(call->last);

	call->last = matches_whole(text->data, text->data + (text->size & ~TEXT_IS_CUT), pattern,
				   pattern + call->held);
	if (!(text->size & TEXT_IS_CUT) ||
	    (call->last && call->held && pattern[call->held - 1] == '*'))
		return true;
	call->last = 0;
	return start_rules_out(text->data, text->size & ~TEXT_IS_CUT, pattern, call->held);
}
