/* Which frame a trampoline has room for, on the stack of a goroutine. */
#pragma once

#include "monitor/process/address_space.h"

enum stack_room {
	STACK_ROOM_AMPLE, /* as in all code but Go's */
	STACK_ROOM_TIGHT,
	STACK_ROOM_NONE,
};

enum stack_room stack_room_at(const struct module *module, const struct patch_point *point,
			      struct site *const *sites);
