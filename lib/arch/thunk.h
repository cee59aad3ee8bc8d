/* Runs of instructions that compilers and linkers put in place of one jump or one return. */
#pragma once

#include "arch/code.h"

enum thunk_kind {
	THUNK_NONE,
	THUNK_RETURN,
	THUNK_INDIRECT_JUMP, /* a retpoline, or another guard against speculation */
	THUNK_VENEER,	     /* a linker's way to a target that a branch cannot reach */
};

/*
 * At a thunk's first instruction, the stack and the registers are as they would be at the jump or
 * return that it stands for.
 */
struct thunk {
	enum thunk_kind kind;
	uint64_t end;
	uint64_t target;	 /* of a veneer */
	struct instruction jump; /* the indirect jump that it stands for */
};

/* Recognises a thunk at the start of `code`, which lies at `address`. */
struct thunk thunk_at(struct decoder *decoder, const uint8_t *code, size_t size, uint64_t address);

/*
 * If `code` is the call by which a function with a split stack asks for more stack, returns its
 * size together with the return that follows; otherwise 0. The call runs the code after that
 * return.
 */
size_t thunk_for_more_stack(struct decoder *decoder, const uint8_t *code, size_t size);

/*
 * How many bytes at a function's start are only a jump and what it passes over: room for XRay to
 * patch, or the function's type for a sanitizer. No instruction of the function is among them.
 */
size_t function_header_size(const uint8_t *code, size_t size);

/* What an instruction of a prologue or an epilogue adds to the stack pointer. 0 for any other. */
int64_t instruction_stack_change(const struct instruction *instruction);
