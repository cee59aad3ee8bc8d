/* The places in a file at which its system calls can be hooked. */
#pragma once

#include "arch/call_hook.h"
#include "arch/code.h"
#include "base/vec.h"
#include "object/object.h"

/* In link addresses. The code runs straight from the hook to the call. */
struct call_site {
	uint64_t hook; /* an instruction that is as long as a jump, or as a hop */
	uint64_t hook_end;
	struct code_range padding; /* for the hop's jump; empty if it needs none */
	uint64_t call_end;
	int64_t number;	 /* or ANY_CALL, if a register has it at the hook, or HIDDEN_CALL */
	uint8_t settled; /* a bit for each argument that is in its register by then */
};

/* All zeroes is one that has not been searched. */
struct call_sites {
	VEC(struct call_site) all;
	bool searched;
};

/* Finds the wrappers for any call, and the calls whose number is wanted. False without memory. */
MUST_CHECK bool call_sites_find(struct call_sites *sites, struct object *object,
				struct decoder *decoder, bool (*is_wanted)(int64_t number));
