/* The places in a file at which its system calls can be hooked. */
#pragma once

#include "arch/code.h"
#include "arch/syscall.h"
#include "base/vec.h"
#include "elf/object.h"

/* A system call and its hook, by link address. The code runs straight from hook to call. */
struct syscall_site {
	uint64_t hook; /* an instruction that is as long as a jump, or as a hop */
	uint64_t hook_end;
	struct code_range padding; /* for the hop's jump; empty if it needs none */
	uint64_t call_end;
	int64_t number;	 /* or ANY_CALL, if a register has it at the hook, or HIDDEN_CALL */
	uint8_t settled; /* a bit for each argument that is in its register by then */
};

/* A zeroed struct stands for a file that has not been searched. */
struct syscall_sites {
	VEC(struct syscall_site) all;
	bool searched;
};

/* Finds the wrappers for any call, and the calls whose number is wanted. False without memory. */
MUST_CHECK bool syscall_sites_find(struct syscall_sites *sites, struct object *object,
				   struct decoder *decoder, bool (*is_wanted)(int64_t number));
