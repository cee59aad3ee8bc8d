/*
 * The table by which the end of a span can tell that it was quick, and so spare a copy of the
 * stack. Trampolines and the monitor work on it by the code here.
 *
 * The host pairs the spans. This table only has to err in one direction: the time that it has for a
 * span is never later than the start that the host will find. So it may forget, and an end that
 * finds nothing copies the stack.
 *
 * Calls. A cell has the time of the first entry in a frame. A tail call or a loop *pins* the cell,
 * so that the next entry leaves it alone, and the return frees it. If an exception leaves a cell
 * pinned, the next call there looks older than it is.
 *
 * Starts and ends. An end belongs to the latest open start with its id. A cell counts the latest
 * few of those, and has the time of the oldest that it counts. A start begins the count anew once
 * that time is no longer recent, so neither a long outer span nor a start without an end does
 * lasting harm.
 *
 * Where ids are texts, the host takes an end that overtakes other starts for an exception, and
 * gives those up. So such a span is only known to be quick if it nests. A further cell has the
 * thread's depth, which is part of the key, and which leaps at an end that is not the innermost
 * start's.
 *
 * A hit may be repeated up to its commit, and what follows that may be cut short. So a start is
 * counted after its commit, and all else is done before.
 */
#pragma once

#include "runtime/freestanding.h"
#include "shm/layout.h"

#define SPAN_BITS 12
#define SPAN_WAYS 4

/* The low bits of a cell's tag. The others are those of its key. */
#define SPAN_PINNED UINT64_C(1)
#define SPAN_ONE UINT64_C(2) /* the count is in the bits from here; 0 leaves the cell free */
#define SPAN_STATE ((UINT64_C(1) << SPAN_BITS) - 1)
#define SPAN_COUNT (SPAN_STATE & ~SPAN_PINNED)

/* As a bucket's first tag, for ever: it has had no room for a pin, so no call in it is quick. */
#define SPAN_SPOILED UINT64_MAX

struct span_cell {
	uint64_t tag;
	uint64_t sealed; /* its value ^ its key's bits, so that another key's value is nonsense */
};

struct span_bucket {
	struct span_cell cells[SPAN_WAYS];
};

#define SPAN_TABLE_SIZE (sizeof(struct span_bucket) << SPAN_BITS)

enum span_step {
	SPAN_ENTER,
	SPAN_GO_ON,	 /* a tail call or a loop */
	SPAN_MAY_RETURN, /* only the host can tell whether the call ends here */
	SPAN_RETURN,
	SPAN_COME_BACK, /* the caller of a tail call goes on, which ends only a pinned call */
	SPAN_START,
	SPAN_END,
};

/* What one capture of a record is to the key. */
struct span_part {
	uint64_t weight;
	uint32_t most_bytes; /* that count, of a text; 0 for a word */
	uint32_t is_filter;  /* there is no key unless this capture is true */
};

/* What one site does to the table. A trampoline has a copy among its code. */
struct span_rule {
	uint64_t seed;	/* the key is this plus the captures, each times its weight */
	uint64_t quick; /* the ticks below which a span is surely not slow */
	uint64_t thread_weight, process_weight;
	uint8_t step;
	uint8_t must_nest;
	uint16_t fault_words;
	uint32_t part_count;
	struct span_part parts[]; /* for the record's first captures */
};

INLINED size_t span_rule_size(const struct span_rule *rule)
{
	return sizeof(*rule) + rule->part_count * sizeof(*rule->parts);
}

/* ---- Keys ---- */

INLINED uint64_t span_mix(uint64_t word)
{
	word *= KEY_MULTIPLIER;
	return word ^ word >> 32;
}

/* Both architectures are little-endian, so the bytes past the end are a word's high ones. */
INLINED uint64_t span_hash_text(const uint64_t *word, uint64_t size, uint64_t hash)
{
	ROLLED
	for (; size >= sizeof(*word); size -= sizeof(*word))
		hash = span_mix(hash ^ *word++);
	return span_mix(size ? hash ^ *word << (64 - 8 * size) : hash);
}

/* The key of a payload that has no stack yet; ir/payload.h has its form. 0 if it has none. */
INLINED uint64_t span_key(const struct span_rule *rule, const uint64_t *payload,
			  const uint64_t *end)
{
	const uint64_t *word = payload + rule->fault_words;
	uint64_t key = rule->seed;

	for (uint32_t i = 0; i < rule->part_count; i++) {
		const struct span_part *part = &rule->parts[i];

		if (word >= end)
			return 0;

		uint64_t value = *word++;

		if (rule->fault_words && payload[i / 64] >> i % 64 & 1) {
			if (part->weight || part->is_filter)
				return 0;
			word++;
		} else if (part->most_bytes) {
			const uint64_t *text = word;

			if (value > (uint64_t)(end - word) * sizeof(*word))
				return 0;
			word += (value + sizeof(*word) - 1) / sizeof(*word);
			if (part->weight)
				value = span_hash_text(text, lesser(value, part->most_bytes),
						       span_mix(value));
		} else if (part->is_filter && !value) {
			return 0;
		}
		key += part->weight * value;
	}
	return key;
}

/* ---- Cells ---- */

/* Gives the bucket at a position. The monitor lends a copy of one that lies in the target. */
typedef struct span_bucket *bucket_finder(void *table, uint64_t position);

/* The position and the bits together tell any two keys apart. */
struct span_place {
	struct span_cell *cells;
	uint64_t bits;
};

INLINED struct span_place span_place_of(uint64_t key, bucket_finder *find, void *table)
{
	key *= KEY_MULTIPLIER;
	return (struct span_place){find(table, key >> (64 - SPAN_BITS))->cells, key << SPAN_BITS};
}

/* Returns the key's cell if that is in use, and gives its tag. */
INLINED struct span_cell *span_find(struct span_place place, uint64_t *tag)
{
	ROLLED
	for (struct span_cell *cell = place.cells; cell < place.cells + SPAN_WAYS; cell++)
		if (((*tag = load_shared(&cell->tag)) ^ place.bits) - 1 < SPAN_STATE)
			return cell;
	return NULL;
}

INLINED bool span_change(struct span_cell *cell, uint64_t old, uint64_t tag)
{
	return __atomic_compare_exchange_n(&cell->tag, &old, tag, false, __ATOMIC_ACQ_REL,
					   __ATOMIC_RELAXED);
}

INLINED uint64_t span_value(struct span_place place, const struct span_cell *cell)
{
	return load_shared(&cell->sealed) ^ place.bits;
}

INLINED void span_set(struct span_place place, struct span_cell *cell, uint64_t value)
{
	store_shared(&cell->sealed, value ^ place.bits);
}

/* Takes a free cell, or else one that is not pinned. The value decides which of those goes. */
INLINED bool span_add(struct span_place place, uint64_t state, uint64_t value)
{
	ROLLED
	for (unsigned int i = 0; i < 2 * SPAN_WAYS; i++) {
		struct span_cell *cell =
			place.cells + (i < SPAN_WAYS ? i : i + (span_mix(value) >> 32)) % SPAN_WAYS;
		uint64_t old = load_shared(&cell->tag);

		if (!(old & (i < SPAN_WAYS ? SPAN_STATE : SPAN_PINNED)) &&
		    span_change(cell, old, place.bits | state)) {
			span_set(place, cell, value);
			return true;
		}
	}
	return false;
}

/* ---- Steps ---- */

/* Takes a step of a call. Returns whether that is quick so far. */
INLINED bool span_call(const struct span_rule *rule, struct span_place place, uint64_t now)
{
	uint64_t tag;
	struct span_cell *cell = span_find(place, &tag);

	if (rule->step == SPAN_ENTER) {
		if (!cell)
			span_add(place, SPAN_ONE, now);
		else if (!(tag & SPAN_PINNED))
			span_set(place, cell, now);
		return false;
	}

	bool is_quick = (cell ? now - span_value(place, cell) < rule->quick
			      : rule->step == SPAN_COME_BACK) &&
			load_shared(&place.cells->tag) != SPAN_SPOILED;

	if (rule->step >= SPAN_RETURN && cell)
		span_change(cell, tag, place.bits);
	if (rule->step == SPAN_GO_ON && !(cell && span_change(cell, tag, tag | SPAN_PINNED)) &&
	    !span_add(place, SPAN_ONE | SPAN_PINNED, now - rule->quick))
		store_shared(&place.cells->tag, SPAN_SPOILED);
	return is_quick;
}

INLINED void span_start(const struct span_rule *rule, struct span_place place, uint64_t now)
{
	uint64_t tag;
	struct span_cell *cell = span_find(place, &tag);

	if (!cell)
		span_add(place, SPAN_ONE, now);
	else if (now - span_value(place, cell) < rule->quick / 2 && ~tag & SPAN_COUNT)
		span_change(cell, tag, tag + SPAN_ONE);
	else if (span_change(cell, tag, place.bits | SPAN_ONE))
		span_set(place, cell, now);
}

/* Takes the latest start off the count, and gives a time no later than its. False if none. */
INLINED bool span_end(struct span_place place, uint64_t *began)
{
	uint64_t tag;

	for (struct span_cell *cell; (cell = span_find(place, &tag));) {
		*began = span_value(place, cell);
		if (span_change(cell, tag, tag - SPAN_ONE))
			return true;
	}
	return false;
}

INLINED void span_set_depth(struct span_place place, uint64_t depth)
{
	uint64_t tag;
	struct span_cell *cell = span_find(place, &tag);

	if (cell)
		span_set(place, cell, depth);
	else
		span_add(place, SPAN_ONE, depth);
}

/* Who has a hit. */
INLINED uint64_t span_owner(const struct span_rule *rule, int32_t pid, int32_t tid)
{
	return rule->process_weight * (uint32_t)pid + rule->thread_weight * (uint32_t)tid;
}

/*
 * Takes the step of one hit, which looks at two buckets at most. Returns whether a span that ends
 * with it is surely quick.
 */
INLINED bool span_take_step(const struct span_rule *rule, uint64_t key, uint64_t owner,
			    uint64_t now, bucket_finder *find, void *table)
{
	uint64_t tag, began;

	if (!key && rule->step != SPAN_END)
		return false;
	if (rule->must_nest) {
		struct span_place own = span_place_of(owner, find, table);
		const struct span_cell *cell = span_find(own, &tag);
		uint64_t depth = cell ? span_value(own, cell) : span_mix(now);

		span_set_depth(own, rule->step == SPAN_START ? depth + 1 : depth - 1);
		key += span_mix(rule->step == SPAN_START ? depth + 1 : depth);
	}

	struct span_place place = span_place_of(key + owner, find, table);

	if (rule->step < SPAN_START)
		return span_call(rule, place, now);
	if (rule->step == SPAN_START)
		span_start(rule, place, now);
	else if (span_end(place, &began))
		return now - began < rule->quick;
	else if (rule->must_nest)
		span_set_depth(span_place_of(owner, find, table), span_mix(now));
	return false;
}
