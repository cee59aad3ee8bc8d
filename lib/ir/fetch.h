/* An operand, or a simple location: a register or an address, and steps from there. */
#pragma once

#include "base/util.h"

#define FETCH_MAX_STEPS 16

/* Registers go by their DWARF numbers, so that operands and DWARF locations meet here. */
#define FETCH_NO_REGISTER UINT16_MAX

enum fetch_op {
	FETCH_ADD,	   /* value += amount */
	FETCH_LOAD,	   /* value = `size` bytes at address value, extended */
	FETCH_NARROW,	   /* value = its own low `size` bytes, extended */
	FETCH_SHIFT_RIGHT, /* value >>= amount, unsigned */
};

struct fetch_step {
	enum fetch_op op;
	uint8_t size; /* 1, 2, 4 or 8 */
	bool is_signed;
	int64_t amount;
};

/*
 * A 64-bit value. It starts as base + index * scale + offset, plus the file's load bias and the
 * thread pointer where asked, and then goes through the steps. A vector register gives its low
 * 64 bits. It is plain data, which can be copied and compared. ir_fetch() makes it part of a
 * program.
 */
struct fetch {
	uint16_t base;
	uint16_t index;
	uint8_t scale;
	bool add_load_bias;
	bool add_thread_pointer;
	uint8_t step_count;
	int64_t offset;
	struct fetch_step steps[FETCH_MAX_STEPS];
};

static inline struct fetch fetch_register(uint16_t number)
{
	return (struct fetch){.base = number, .index = FETCH_NO_REGISTER, .scale = 1};
}

static inline struct fetch fetch_constant(int64_t value)
{
	struct fetch fetch = fetch_register(FETCH_NO_REGISTER);

	fetch.offset = value;
	return fetch;
}

/* Appends a step, folding it into the last where it can. False if the fetch is too long. */
MUST_CHECK bool fetch_append(struct fetch *fetch, struct fetch_step step);

bool fetch_reads_memory(const struct fetch *fetch);
bool fetch_equal(const struct fetch *a, const struct fetch *b);
uint64_t fetch_hash(const struct fetch *fetch);
