/*
 * Capstone's functions, through a table. Relocating its shared library takes 4 MiB and longer than
 * listing a large file, and few hosts ever decode, so libsdtrace.so loads it on first use.
 */
#pragma once

#include <capstone/capstone.h>

#include "base/error.h"

struct capstone {
	__typeof__(cs_open) *open;
	__typeof__(cs_close) *close;
	__typeof__(cs_option) *option;
	__typeof__(cs_strerror) *strerror;
	__typeof__(cs_malloc) *malloc;
	__typeof__(cs_free) *free;
	__typeof__(cs_disasm_iter) *disasm_iter;
	__typeof__(cs_reg_name) *reg_name;
	__typeof__(cs_regs_access) *regs_access;
};

/* The library then stays, as it would if it were linked. */
int capstone_find(struct capstone *calls, struct error *err);
