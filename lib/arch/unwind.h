/* What unwinding needs to know of the architecture that this was built for. */
#pragma once

#include "base/util.h"

/* Registers go by their DWARF numbers. */
struct unwind_machine {
	uint8_t register_count; /* the registers with lower numbers are recorded at a hit */
	uint8_t pc;
	uint8_t stack_pointer;
	uint8_t frame_pointer;
	uint8_t return_register; /* the link register, or `pc` where a call pushes */
	uint32_t preserved;	 /* a bit for each general register that calls preserve */

	/* These are offsets from the frame pointer, in code that keeps one. */
	uint8_t saved_frame_pointer;
	uint8_t return_address;
	uint8_t frame_address;
	bool frame_address_is_least; /* the frame may reach further than that */
};

extern const struct unwind_machine unwind_machine;

/* A return address without the signature that it may have been saved with. */
uint64_t unwind_unsigned(uint64_t return_address);

/*
 * Some runtimes return from signal handlers through code that has no unwind table. If `code` is
 * that, this gives each register's distance from the stack pointer there; otherwise NULL.
 */
const uint16_t *unwind_signal_return(const uint8_t *code, size_t size);
