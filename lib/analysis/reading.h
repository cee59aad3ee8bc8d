/* What the files that read a routine share. */
#pragma once

#include "analysis/routine.h"
#include "elf/names.h"

struct dispatch {
	uint64_t jump;
	uint64_t table; /* the address that was taken just before it, or 0 */
};

struct reading {
	struct routines *routines;
	struct routine *routine;
	struct code_range more_stack;  /* the code that extends a split stack */
	VEC(uint64_t) tables;	       /* addresses that the code takes, and so perhaps tables */
	VEC(struct dispatch) switches; /* its indirect jumps */
	int64_t stack_change;	       /* since the last branch or call */
	uint64_t last_table;	       /* since the last jump or call */
	bool out_of_memory;
};

static inline uint64_t after(const struct instruction *instruction)
{
	return instruction->address + instruction->length;
}

/* routine_entry.c */
void entry_find(struct reading *r);

/* routine_pieces.c */
bool routine_has(const struct routine *routine, uint64_t link_address);

/* The function or piece around an address. `name` is empty if it has no symbol. */
bool range_around(struct object *object, uint64_t link_address, struct code_range *out,
		  const char **name);

/* Without an unwind entry, code that leaves a function is taken to have left its frame. */
struct fetch frame_at(const struct reading *r, uint64_t link_address);
bool has_live_frame(const struct reading *r, uint64_t link_address);

/* Each adds a piece if it is the routine's alone: one that it jumps to, or runs on into. */
bool pieces_adopt(struct reading *r, struct code_range range);
bool pieces_adopt_named(struct reading *r, uint64_t link_address);

/* A piece may have no other way in than a jump table or an exception. */
void pieces_note_switch(struct reading *r, uint64_t jump, const struct fetch *destination);
void pieces_follow_tables(struct reading *r);
void pieces_follow_exceptions(struct reading *r, struct code_range piece);

/* Fills in the routine's `parts`. */
void pieces_summarise(struct reading *r);
