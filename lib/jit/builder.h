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
 * A trampoline keeps one word, with two bits for each probe that it filters. Only the reader
 * filters any further probes.
 */
#define FILTERED_PROBES 32
#define MARK_OF_ACCEPTED FILTERED_PROBES

/*
 * This many bytes either side of the stack pointer are readable: a trampoline has just written
 * below it, and a caller's frame lies above it.
 */
#define STACK_TOP_BYTES 64

/* A place ahead in the code, to which several skips may lead. No label is 0. */
typedef unsigned int jump_label;

struct open_skip {
	size_t skip;
	jump_label label;
};

/* A load whose page is not known to be readable goes out of line to find out. */
struct page_check {
	jump_label label;
	uint32_t size;
	uint64_t resume;
};

struct builder {
	struct emitter e;
	const struct trampoline_request *request;
	struct trampoline_map *map;
	uint64_t needed; /* the most bytes that a hit takes in the ring */
	bool filtered;	 /* some probe's filter runs in the trampoline */

	size_t slot_count; /* see trampoline_value.h */

	const struct site_program *program; /* of the probe whose code is being emitted */
	bool is_early;			    /* that code is its filter, before any record */
	jump_label on_fault[FAULT_COUNT];   /* where the current value's failures go; or 0 */
	jump_label last_label;
	VEC(struct open_skip) open_skips;
	VEC(struct page_check) page_checks; /* of the current value, yet to be emitted */

	size_t inert[10]; /* skips to the end, with nothing recorded */
	size_t inert_count;
	size_t no_ring, no_room; /* skips to the cold path */
	uint64_t ask;		 /* where to ring the doorbell for what only the monitor knows */
	uint64_t leave;		 /* where it goes if nothing is recorded */
	uint64_t reserved;	 /* where the cold path comes back to, once it has found room */
};

static inline void set_mark(struct builder *b, enum mark mark)
{
	b->map->marks[mark] = (uint32_t)b->e.size;
}

static inline bool probe_is_filtered(const struct trampoline_request *request, size_t number)
{
	return number < FILTERED_PROBES && request->probes[number].may_drop;
}

static inline jump_label label_new(struct builder *b)
{
	return ++b->last_label;
}

static inline void label_take(struct builder *b, jump_label label, size_t skip)
{
	b->e.failed |= !vec_push(&b->open_skips, (struct open_skip){skip, label});
}

static inline void label_place(struct builder *b, jump_label label)
{
	vec_each(open, &b->open_skips)
		if (open->label == label)
			emit_land(&b->e, open->skip);
	vec_keep(open, &b->open_skips, open->label != label);
}

/* The stack pointer stays a multiple of 16. */
static inline size_t bytes_of_slots(size_t count)
{
	return align_up(count * sizeof(uint64_t), 16);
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

void emit_doorbell(struct builder *b);

/* ---- Values: a step works on the last value fetched, and on one held value ---- */

bool can_fetch_register(uint16_t number);
bool can_read_thread_pointer(void);

/* These make a new last value. A register has what it had at the site. */
void emit_number(struct builder *b, uint64_t value);
void emit_site_register(struct builder *b, uint16_t number);
void emit_thread_pointer(struct builder *b);

/* These change the last value, and keep the held one. */
void emit_add(struct builder *b, uint64_t amount);
void emit_extend(struct builder *b, size_t size, bool is_signed);
void emit_load_at_last(struct builder *b, size_t size, bool is_signed);
void emit_limit(struct builder *b, uint64_t most);

/*
 * Goes to the label unless the link's cache shows that `size` bytes at the last value are readable.
 * It may go there for any address that is not aligned. It keeps both values.
 */
void emit_branch_if_unknown_page(struct builder *b, size_t size, jump_label label);

/* The last value becomes the held one OPERATOR the last, which for a division is not 0. */
void emit_operator(struct builder *b, enum ir_operator how, bool is_signed);

/* Makes the last value the held one. */
void emit_hold(struct builder *b);
void emit_hold_constant(struct builder *b, uint64_t value);

/* These take a slot's number. The first stores the held value, or with `held` false the last. */
void emit_put_in_slot(struct builder *b, size_t slot, bool held);
void emit_hold_from_slot(struct builder *b, size_t slot);

/* A slot's offset in the frame, for a routine. */
size_t offset_of_slot(size_t slot);

/* Skips if the last value is 0, or with `is_zero` false if it is not. */
size_t emit_skip_if_zero(struct builder *b, bool is_zero);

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

/* A probe's number is the mark that it is dropped. These keep the last value. */
void emit_mark(struct builder *b, unsigned int mark);
size_t emit_skip_if_marked(struct builder *b, unsigned int mark);
size_t emit_skip_if_all_dropped(struct builder *b);

/* ---- Records ---- */

/* Unless `size` is fixed but for failures, emit_record_end() has to follow. */
void emit_record_start(struct builder *b, uint32_t id, uint32_t size, size_t fault_words,
		       bool is_fixed);

/* Appends the last value to the record. */
void emit_word(struct builder *b);

/* Appends the values that the first `count` registers, by DWARF's numbers, had at the site. */
void emit_registers(struct builder *b, uint16_t count);

/* Marks a capture as failed, and adds the further word that this takes to the record's size. */
void emit_set_fault(struct builder *b, unsigned int bit);

void emit_record_end(struct builder *b);
