/*
 * The captured fields of one hit, as 64-bit words:
 *
 *	faults   only if a field can fail: bit N is set if field N met unreadable memory, and
 *	         bit 32 + N if its length was negative
 *	fields   each that is not unavailable, in order: a number is one word; data is a word that
 *	         counts its bytes, and then those bytes, padded
 *	stack    only if the plan has one: the registers, the words from the stack pointer up, and a
 *	         word that counts their bytes
 *
 * A field that failed is one word: the bad address or length. Data is captured up to one byte past
 * the limit, which is how a reader knows that it was cut.
 */
#pragma once

#include <assert.h>

#include "ir/plan.h"
#include "ir/return_table.h"

#define PAYLOAD_NEGATIVE_LENGTH_SHIFT 32

static_assert(PLAN_MAX_FIELDS <= PAYLOAD_NEGATIVE_LENGTH_SHIFT,
	      "each field has two bits of faults");

bool payload_has_faults(const struct plan *plan);

/* Whether each field is one word that is its value as it stands, and nothing follows them. */
bool payload_is_plain(const struct plan *plan);

/* The size includes the slack that a writer may overrun while it copies data by the word. */
size_t payload_max_size(const struct plan *plan, size_t string_size);

/* Where values come from outside the target: a stopped thread, or a sample of one. */
struct capture_source {
	uint64_t (*get_register)(void *context, uint16_t number);
	/* Returns how many bytes, from the first, could be read. */
	size_t (*read)(void *context, uint64_t runtime_address, void *out, size_t size);
	void *context;
	uint64_t load_bias;
	uint64_t thread_pointer;
	uint64_t stack_end; /* where to stop copying the stack, or 0 */
	/* Looks a key up in the return table. Only a plan with a return key needs this callback. */
	enum return_state (*look_up)(void *context, uint64_t key);
};

/* Interprets a fetch. On failure *out is the address that could not be read. */
bool fetch_evaluate(const struct fetch *fetch, const struct capture_source *source, uint64_t *out);

struct stack_copy {
	const uint64_t *registers;
	const uint8_t *bytes;
	size_t size;
};

/* Finds the stack at the end of a payload, and takes it off *size. False if it does not fit. */
bool payload_take_stack(const struct stack_plan *plan, const uint64_t *payload, size_t *size,
			struct stack_copy *out);
