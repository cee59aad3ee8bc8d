/* Compares decode() with what it gives when capstone is asked about common instructions too. */
#pragma once

#include "arch/decoder.h"

static inline bool instructions_equal(const struct instruction *a, const struct instruction *b)
{
	return a->address == b->address && a->target == b->target && a->reference == b->reference &&
	       a->near == b->near && a->kind == b->kind && a->length == b->length &&
	       a->steps == b->steps && a->jumps_via == b->jumps_via && a->writes == b->writes &&
	       a->computes == b->computes &&
	       !memcmp(a->encoding, b->encoding, sizeof(a->encoding)) &&
	       !memcmp(a->bytes, b->bytes, sizeof(a->bytes));
}

/* `truth` gets capstone's account, with a length of 0 if the bytes are no instruction. */
static inline bool decodes_as_capstone_does(struct decoder *decoder, const uint8_t *code,
					    size_t size, uint64_t address,
					    struct instruction *truth)
{
	struct instruction quick;
	bool is_valid = decode(decoder, code, size, address, &quick);

	decoder->without_forms = true;
	if (!decode(decoder, code, size, address, truth))
		truth->length = 0;
	decoder->without_forms = false;
	return is_valid ? instructions_equal(&quick, truth) : !truth->length;
}
