/* Finding where Go's runtime keeps its goroutines, from its code, which stripping leaves. */
#pragma once

#include "arch/code.h"
#include "elf/object.h"

/* A zeroed struct is ready for use. The members are link addresses. */
struct go_runtime {
	uint64_t goroutines;	   /* runtime.allgs, a slice of pointers; 0 if it was not found */
	struct code_range parking; /* the function in which a preempted goroutine is parked */
	bool searched;
};

/* Searches at the first call. Returns whether both have been found. */
bool go_runtime_find(struct go_runtime *runtime, struct object *object, struct decoder *decoder);
