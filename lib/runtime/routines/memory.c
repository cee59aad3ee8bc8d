/* The routines that read through the program's pointers. */
#include "runtime/data_field.h"
#include "runtime/routines/pages.h"
#include "runtime/routines/words.h"

/* Succeeds if the bytes from `last` to `last + argument`, inclusive, are readable. */
ROUTINE(check_load)
{
	uint64_t end = call->last + call->argument;

	for (uint64_t at = call->last; page_is_readable(call->link, at); at = end)
		if ((at ^ end) < SMALLEST_PAGE)
			return true;
	return false;
}

/*
 * Copies at least `size` bytes by the word, or up to a string's NUL, and returns how many came
 * before that. The first word begins `skipped` bytes before the data.
 */
INLINED uint64_t copy_by_words(uint64_t runtime_address, uint64_t skipped, uint8_t *out,
			       uint64_t size, bool is_string)
{
	const uint8_t *from = pointer_to(runtime_address);
	uint64_t word = *(const any_word *)(from - skipped) >> 8 * skipped;

	/* The zeros that were shifted in must not pass for the string's end. */
	uint64_t nul = is_string ? find_nul(word) & UINT64_MAX >> 8 * skipped : 0;

	*(any_word *)out = word;
	if (nul)
		return bytes_before(nul);
	for (uint64_t at = sizeof(word) - skipped; at < size; at += sizeof(word)) {
		word = *(const any_word *)(from + at);
		*(any_word *)(out + at) = word;
		if (is_string && find_nul(word))
			return at + bytes_before(find_nul(word));
	}
	return size;
}

/* Reads only aligned words, which never reach into the next page. */
INLINED enum piece_end copy_piece(const void *link, uint64_t runtime_address, uint8_t *out,
				  uint64_t *size, bool is_string)
{
	uint64_t wanted = *size;

	if (!page_is_readable((struct link *)link, runtime_address)) {
		*size = 0;
		return PIECE_UNREADABLE;
	}
	*size = lesser(wanted, copy_by_words(runtime_address, runtime_address % sizeof(uint64_t),
					     out, wanted, is_string));
	return *size < wanted ? PIECE_AT_NUL : PIECE_WHOLE;
}

INLINED bool end_field(struct call *call, uint64_t count)
{
	*call->record = count;
	call->record += data_field_words(count);
	return true;
}

/*
 * Appends a data field of at most `held` bytes from `last` to the record. If memory is not
 * readable it fails, with that address in `last`.
 */
INLINED bool copy_field(struct call *call, bool is_string)
{
	struct data_source source = {copy_piece, call->link, &call->link->string_size};
	uint64_t address = call->last, limit = call->held, count = 0, result;
	uint8_t *out = (uint8_t *)(call->record + 1);

	call->held = 0; /* keeping it would take a register */

	/* Most data lie in one known page, and the loop's bookkeeping would double their cost. */
	uint64_t skipped = address % READ_ALIGNMENT;
	uint64_t size = lesser(limit, (rest_of_page(address - skipped) & ~UINT64_C(7)) - skipped);

	if (LIKELY(size) && page_is_known(call->link, address)) {
		count = copy_by_words(address, skipped, out, size, is_string);
		if (LIKELY(count < size))
			return end_field(call, count);
		if (size == limit)
			return end_field(call, limit);
		count = size;
	}
	if (data_field_copy(source, is_string, address, limit, out, count, &result))
		return end_field(call, result);
	call->last = result;
	return false;
}

ROUTINE(copy_string)
{
	return copy_field(call, true);
}

ROUTINE(copy_bytes)
{
	return copy_field(call, false);
}
