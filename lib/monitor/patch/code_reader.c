#include "monitor/patch/code_reader.h"

#include <limits.h>

static bool overlook_poke(struct code_reader *reader, const struct poke *poke)
{
	uint8_t *bits = NULL;

	for (uint64_t at = poke->address; at < poke->address + poke->size; at++) {
		size_t offset = at % CODE_PAGE;

		if (!bits || !offset)
			bits = map_obtain(&reader->poked, at - offset, CODE_PAGE / CHAR_BIT);
		if (!bits)
			return false;
		bits[offset / CHAR_BIT] |= (uint8_t)(1U << offset % CHAR_BIT);
	}
	return true;
}

bool code_reader_overlook(struct code_reader *reader, const struct armed *armed)
{
	vec_each(patch, &armed->patches)
		for (size_t i = 0; i < patch_poke_count(patch); i++)
			if (!overlook_poke(reader, &patch->pokes[i]))
				return false;
	return true;
}

void code_reader_free(struct code_reader *reader)
{
	map_free_values(&reader->poked);
}

static bool page_has(const struct code_reader *reader, size_t offset, const uint8_t *code,
		     size_t size)
{
	if (memcmp(reader->page.bytes + offset, code, size) == 0)
		return true;

	const uint8_t *bits = map_get(&reader->poked, reader->page.start);

	for (size_t at = offset; bits && at < offset + size; at++)
		if (reader->page.bytes[at] != code[at - offset] &&
		    !(bits[at / CHAR_BIT] >> at % CHAR_BIT & 1))
			return false;
	return bits;
}

bool code_reader_finds(const struct address_space *space, uint64_t runtime_address,
		       const uint8_t *code, size_t size)
{
	struct code_reader own, *reader = space->code_reader;

	if (!reader) {
		own.page.start = 0;
		own.threads_run = own.needs_stop = false;
		own.poked = (struct map){0};
		reader = &own;
	}
	for (size_t done = 0, part; done < size; done += part) {
		size_t offset = (runtime_address + done) % CODE_PAGE;

		part = MIN(size - done, CODE_PAGE - offset);
		if (!code_page_load(&reader->page, space, runtime_address + done) ||
		    !page_has(reader, offset, code + done, part)) {
			reader->needs_stop |= reader->threads_run;
			return false;
		}
	}
	return true;
}
