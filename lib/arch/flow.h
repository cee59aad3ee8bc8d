/* Fetches that show where control is going, for pairing calls with their returns. */
#pragma once

#include "arch/code.h"
#include "ir/plan.h"

/*
 * A call's frame is known by the stack pointer that it began with, which is also the one that it
 * returns with. In between it follows from the canonical frame address.
 */
struct fetch flow_frame_at_entry(void);
struct fetch flow_frame_from(uint16_t cfa_register, int64_t cfa_offset);

/* The frame of a callee, before it is called and after it has returned. */
struct fetch flow_frame_in_caller(void);

/* Where a function will return to, at its entry or a tail call; and just after it has done so. */
struct fetch flow_return_address(void);
struct fetch flow_return_address_used(void);

/* A processor may keep a signature in the other bits of a return address. */
#define FLOW_ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

/*
 * Go moves stacks, so a frame in Go is known by its goroutine and its distance from the stack's
 * top.
 */
struct fetch flow_goroutine(void);
struct fetch flow_goroutine_stack_top(void);

struct fetch flow_pc(void);
struct fetch flow_result(void);

/*
 * Gives what decides a conditional branch: it is taken if flow_is_taken(*test, the fetched value).
 * Returns false if no fetch can tell.
 */
bool flow_branch_test(const struct instruction *branch, struct fetch *value, uint32_t *test);
bool flow_is_taken(uint32_t test, uint64_t value);

/*
 * Gives the target of an indirect jump. Returns false if no fetch can read it, or if it is in a
 * fixed word such as a GOT entry.
 */
bool flow_jump_target(const struct instruction *jump, struct fetch *out);

/* Whether Go may run the instruction again after a preemption, along with the one that follows. */
bool flow_is_repeated_by_go(const struct instruction *instruction);

/* Whether `code` is a PLT entry, or anything else that only passes a call on through a pointer. */
bool flow_is_stub(struct decoder *decoder, const uint8_t *code, size_t size);

/* Whether an instruction computes the several values of a vector, as in a vectorised loop. */
bool flow_is_packed(const struct instruction *instruction);
