/* What the kernel's uprobes need to know of the architecture that this was built for. */
#pragma once

#include "base/util.h"

/* A register that the kernel can report at a hit. */
struct uprobe_register {
	const char *name; /* in a fetch argument */
	uint16_t dwarf;
	uint8_t sample_bit; /* in a perf sample's mask; below 64 */
	bool only_tracefs;  /* no sample has it, and that bit only names a slot */
};

/* Returns NULL for a register that the kernel cannot report. */
const struct uprobe_register *uprobe_register(uint16_t dwarf_number);
const struct uprobe_register *uprobe_pc(void);
const struct uprobe_register *uprobe_sp(void);

/* How far below the stack pointer a function may keep data. */
int64_t uprobe_red_zone(void);

/* Whether the kernel still copies the first bytes of a word that ends in an unreadable page. */
bool uprobe_copies_part_of_word(void);

/* Code for trying the kernel out: an instruction that every kernel takes, or the long nop. */
const uint8_t *uprobe_trial_code(bool is_long, size_t *size);

/*
 * Asks whether this kernel probes the long nop. Finding out is slow, so it is done only on demand.
 */
struct long_nop_test {
	bool (*passes)(void *context);
	void *context;
};

/* Why the kernel would refuse the instruction at `code`, or get it wrong; or NULL. */
const char *uprobe_refusal(const uint8_t *code, size_t size, uint64_t link_address,
			   const struct long_nop_test *test);

/*
 * Returns how far past a marker's nop a uprobe would cost less. A probe there sees the same hits,
 * unless a branch leads to that place.
 */
uint8_t uprobe_shift(const uint8_t *code, size_t size, uint64_t link_address,
		     const struct long_nop_test *test);
