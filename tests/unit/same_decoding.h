/* Compares the quick ways of decoding with the long way, which asks capstone. */
#pragma once

#include "arch/decoder.h"
#include "arch/skim.h"
#include "arch/thunk.h"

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

static inline bool is_skimmed_rightly(struct skimmed skimmed, const struct instruction *truth,
				      struct code_range own)
{
	uint64_t target = truth->address + skimmed.length + (uint64_t)skimmed.distance;

	if (skimmed.length != truth->length || skimmed.kind != truth->kind ||
	    code_range_has(&own, truth->reference))
		return false;
	if (truth->kind == INSTRUCTION_PLAIN)
		return skimmed.distance == 0;
	return target == truth->target &&
	       (truth->kind == INSTRUCTION_CALL || code_range_has(&own, target));
}

/* Checks code_skim() against its contract, for two instructions. Adds to `skimmed` if it took any.
 */
static inline bool skims_as_it_decodes(struct decoder *decoder, const uint8_t *code, size_t size,
				       uint64_t address, struct code_range own, size_t *skimmed)
{
	struct skimmed run[2];
	struct instruction truth;
	size_t count = code_skim(code, size, address, own, run, ARRAY_SIZE(run));

	*skimmed += count > 0;
	return count == 0 || (decode(decoder, code, size, address, &truth) &&
			      is_skimmed_rightly(run[0], &truth, own) &&
			      (count == 1 || !thunk_at(decoder, code, size, address).kind));
}
