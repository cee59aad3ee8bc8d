/* Which system calls can fail, and how. */
#pragma once

#include "base/util.h"

struct call {
	char name[32];
	int code;   /* the errno to fail it with; 0 if the kernel never would */
	bool works; /* it has its effect all the same */
};

struct call call_describe(uint64_t number, const uint64_t arguments[6]);
