/*
 * The steps that a trampoline is made of. trampoline*.c put them in order, and each architecture's
 * folder implements them. A step that may skip ahead returns what emit_land() takes.
 */
#pragma once

#include "arch/emitter.h"
#include "arch/unwind.h"
#include "jit/request.h"
#include "runtime/image.h"
#include "shm/layout.h"

/*
 * A trampoline keeps one word, with a bit for each probe that it filters. Only the reader filters
 * any further probes.
 */
#define FILTERED_PROBES 64

/*
 * This many bytes either side of the stack pointer are readable: a trampoline has just written
 * below it, and a caller's frame lies above it.
 */
#define STACK_TOP_BYTES 64

struct builder {
	struct emitter e;
	const struct trampoline_request *request;
	struct trampoline_map *map;
	uint64_t needed; /* the most bytes that a hit takes in the ring */
	bool filtered;	 /* some probe's filter runs in the trampoline */

	size_t faults[2 * FETCH_MAX_STEPS + 1]; /* skips to the current field's failure */
	size_t fault_count;
	size_t inert[10]; /* skips to the end, with nothing recorded */
	size_t inert_count;
	size_t no_ring, no_room; /* skips to the cold path */
	uint64_t ask;	   /* where to ring the doorbell for a return address that is not known */
	uint64_t reserved; /* where the cold path comes back to, once it has found room */
};

static inline void set_mark(struct builder *b, enum mark mark)
{
	b->map->marks[mark] = (uint32_t)b->e.size;
}

/* Whether this step of a fetch loads from the top of the stack, and so cannot fault. */
static inline bool loads_from_stack_top(const struct fetch *fetch, size_t step)
{
	return step == 0 && fetch->base == unwind_machine.stack_pointer &&
	       fetch->index == FETCH_NO_REGISTER && !fetch->add_load_bias &&
	       !fetch->add_thread_pointer && fetch->offset >= -STACK_TOP_BYTES &&
	       fetch->offset < STACK_TOP_BYTES;
}

/* ---- The path of a hit ---- */

/* Saves what a trampoline changes, and skips the rest if the monitor has died. */
void emit_enter(struct builder *b);

#define SKIPS_IF_DEAD 2

/* Skips by one of these if the monitor has died. It changes the same registers as emit_enter(). */
void emit_skips_if_dead(struct builder *b, size_t skips[SKIPS_IF_DEAD]);

/* Skips if the 32 bits at this offset in the link are not 0. */
size_t emit_skip_if_muted(struct builder *b, uint32_t mute);

/* Finds the thread's ring, and room in it. */
void emit_reserve(struct builder *b);
void emit_time(struct builder *b);

/* Puts the time plus `seal` beside the time that emit_time() has left, for call_note_read(). */
void emit_seal_time(struct builder *b, uint64_t seal);

void emit_commit(struct builder *b);
void emit_restore(struct builder *b);
void emit_cold_paths(struct builder *b);

/* ---- The runtime ---- */

/* Sets the next routine's argument. No other step may come between. */
void emit_argument(struct builder *b, uint64_t argument);

/*
 * Runs the routine at this offset in the runtime. It works on the last value, the held value and
 * the record.
 */
void emit_routine(struct builder *b, uint32_t routine);

/* Skips if the routine just before has succeeded, or with `succeeded` false if it has failed. */
size_t emit_skip_if_routine(struct builder *b, bool succeeded);

/* Runs a routine that reads the target's memory. If that fails, so does the field. */
static inline void emit_routine_or_fault(struct builder *b, uint32_t routine)
{
	emit_routine(b, routine);
	b->faults[b->fault_count++] = emit_skip_if_routine(b, false);
}

void emit_doorbell(struct builder *b);

/* ---- Values: a step works on the last value fetched, and on one held value ---- */

bool can_fetch_register(uint16_t number);
bool can_read_thread_pointer(void);

/* If an address is not readable, it becomes the last value, and a skip in `faults` is taken. */
void emit_fetch(struct builder *b, const struct fetch *fetch);

/* Makes the last value the held one. */
void emit_hold(struct builder *b);
void emit_hold_constant(struct builder *b, uint64_t value);

/* Holds the lesser of the last value and the held one. */
void emit_hold_lesser(struct builder *b);

/* Skips if the held value is negative, or with `held` false the last value. */
size_t emit_skip_if_negative(struct builder *b, bool held);

/*
 * Skips if the held value compares to the last as one of `orders`: one or two of less, equal and
 * greater.
 */
size_t emit_skip_if_order(struct builder *b, unsigned int orders, bool is_signed);

/* ---- Filters ---- */

void emit_want_all(struct builder *b);
void emit_drop(struct builder *b, unsigned int number);
size_t emit_skip_if_dropped(struct builder *b, unsigned int number);
size_t emit_skip_if_all_dropped(struct builder *b);

/* ---- Records ---- */

/* If the record's size is not fixed, emit_record_end() has to follow. */
void emit_record_start(struct builder *b, uint32_t id, uint32_t size, bool has_faults,
		       bool is_fixed);

/* Appends the last value to the record. */
void emit_word(struct builder *b);

/* Appends the values that the first `count` registers, by DWARF's numbers, had at the site. */
void emit_registers(struct builder *b, uint16_t count);
void emit_set_fault(struct builder *b, unsigned int bit);
void emit_record_end(struct builder *b);
