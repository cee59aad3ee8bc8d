/*
 * The steps that a trampoline is made of. capture*.c put them in order, and each architecture says
 * how they are done. A step that may skip ahead returns what emit_land() takes.
 */
#pragma once

#include "arch/emitter.h"
#include "ir/return_table.h"
#include "jit/trampoline.h"
#include "shm/layout.h"

/* Where each state begins. The cold paths lie after the final jump, and come before the commit. */
enum mark {
	MARK_FRAME,	/* the stack pointer has moved */
	MARK_SAVED,	/* the registers are in the frame */
	MARK_FLAGS,	/* and so are the flags */
	MARK_COMMITTED, /* the hit is recorded, or is not wanted */
	MARK_RESTORED,	/* the final jump: all is as it was */
	MARK_DROPPED,	/* the cold code that comes after a loss has been counted */
};

/* One for each bit of a word. The reader alone applies the filters of later probes. */
#define FILTERED_PROBES 64

/* A trampoline has just written below the stack pointer, and a caller's frame lies above it. */
#define STACK_TOP_BYTES 64

struct builder {
	struct emitter e;
	const struct trampoline_request *request;
	struct trampoline_map *map;
	uint64_t needed; /* room in the ring */
	bool filtered;

	size_t faults[2 * FETCH_MAX_STEPS + 1]; /* skips to the current field's failure */
	size_t fault_count;
	size_t inert[8]; /* skips to the end, with nothing recorded */
	size_t inert_count;
	size_t no_ring, no_room; /* skips to the cold path */
	uint64_t ask;	   /* where to ring the doorbell for a return address that is not known */
	uint64_t reserved; /* where that comes back to */
};

extern const uint8_t runtime_start[], runtime_end[], runtime_find_ring[], runtime_check_load[],
	runtime_copy_string[], runtime_copy_bytes[], runtime_copy_stack[],
	runtime_doorbell_masked[], runtime_doorbell_rung[], runtime_doorbell_end[],
	runtime_ring_doorbell[], runtime_partial_io[], runtime_partial_io_first_returned[],
	runtime_partial_io_second_returned[], runtime_partial_io_unframed[],
	runtime_partial_io_end[];

static inline uint64_t offset_of_routine(const uint8_t *routine)
{
	return (uintptr_t)routine - (uintptr_t)runtime_start;
}

static inline void set_mark(struct builder *b, enum mark mark)
{
	b->map->marks[mark] = (uint32_t)b->e.size;
}

/* Whether this step of a fetch loads from the top of the stack, and so cannot fault. */
bool loads_from_stack_top(const struct fetch *fetch, size_t step);

void emit_record(struct builder *b, const struct capture_probe *probe);
void emit_filter(struct builder *b, const struct capture_probe *probe, unsigned int number);

/* For the request's call hook: the first comes before the probes' records, and the second after. */
void emit_call_stops(struct builder *b);
void emit_call_note(struct builder *b);

/* ---- The path of a hit ---- */

/* Saves what a trampoline changes, and skips the rest if the monitor has died. */
void emit_enter(struct builder *b);
void emit_routine(struct builder *b, const uint8_t *routine);

/* Finds the thread's ring, and room in it. */
void emit_reserve(struct builder *b);
void emit_time(struct builder *b);
/* After emit_time(): keeps the time plus `seal` beside it, for call_note_read(). */
void emit_seal_time(struct builder *b, uint64_t seal);
void emit_commit(struct builder *b);
void emit_restore(struct builder *b);
void emit_cold_paths(struct builder *b);

/* ---- Values: a step works on the last that was fetched, and on one that is held ---- */

bool can_capture_register(uint16_t number);

/* An address that is not readable takes one of `faults`, as the last value. */
void emit_fetch(struct builder *b, const struct fetch *fetch);

/* Replaces the last value by its state in the return table. Goes to `ask` if it has none yet. */
void emit_look_up(struct builder *b);
void emit_hold(struct builder *b);
void emit_hold_constant(struct builder *b, uint64_t value);
void emit_hold_lesser(struct builder *b);
size_t emit_skip_if_negative(struct builder *b, bool held);

/* If the held value is in one of these orders to the last; never all of them, nor none. */
size_t emit_skip_if_order(struct builder *b, unsigned int orders, bool is_signed);

/* ---- Filters ---- */

void emit_want_all(struct builder *b);
void emit_drop(struct builder *b, unsigned int number);
size_t emit_skip_if_dropped(struct builder *b, unsigned int number);
size_t emit_skip_if_all_dropped(struct builder *b);

/* ---- Records ---- */

/* If its size is not fixed, emit_record_end() has to follow. */
void emit_record_start(struct builder *b, uint32_t id, uint32_t size, bool has_faults,
		       bool is_fixed);
void emit_word(struct builder *b);

/* Copies as many bytes as the held value says, at most, from where the last one points. */
void emit_copy(struct builder *b, const uint8_t *routine);
void emit_set_fault(struct builder *b, unsigned int bit);
void emit_stack(struct builder *b, const struct stack_plan *plan);
void emit_record_end(struct builder *b);
