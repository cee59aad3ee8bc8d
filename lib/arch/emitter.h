/* Writing code into a buffer. Each architecture's emit.h adds its instructions. */
#pragma once

#include "base/vec.h"

/* The buffer is not where the code will run. Overflow, or a target out of reach, sets `failed`. */
struct emitter {
	uint8_t *code;
	size_t size;
	size_t capacity;
	uint64_t runtime_address; /* of code[0] */
	bool failed;
};

static inline uint64_t emit_here(const struct emitter *e)
{
	return e->runtime_address + e->size;
}

static inline void emit_bytes(struct emitter *e, const void *bytes, size_t size)
{
	if (size > e->capacity - e->size) {
		e->failed = true;
		return;
	}
	memcpy(e->code + e->size, bytes, size);
	e->size += size;
}

static inline void emit_u32(struct emitter *e, uint32_t value)
{
	emit_bytes(e, &value, sizeof(value));
}

static inline void emit_u64(struct emitter *e, uint64_t value)
{
	emit_bytes(e, &value, sizeof(value));
}

/*
 * For a target that comes later: emit the instruction with emit_here() as its target, keep
 * emit_forward(), and call emit_land() at the target.
 */
static inline size_t emit_forward(const struct emitter *e)
{
	return e->size;
}

void emit_land(struct emitter *e, size_t forward);
void emit_jump(struct emitter *e, uint64_t target);

static inline size_t emit_jump_ahead(struct emitter *e)
{
	emit_jump(e, emit_here(e));
	return emit_forward(e);
}
