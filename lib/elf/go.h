/*
 * Go programs: telling Go's functions from the assembly and C beside them, and the runtime's
 * layout.
 */
#pragma once

#include "elf/types.h"

/* Whether the Go toolchain built the file. */
bool object_is_go(struct object *object);

/* Whether the function at an address takes its arguments in Go's registers. */
bool object_has_go_convention(struct object *object, uint64_t link_address);

/* Why a Go program's own table gives no names, as "its .gopclntab is damaged"; or NULL. */
const char *object_go_names_problem(struct object *object);

/* Where a goroutine's descriptor holds its number; 0 for a release whose layout is not known. */
uint32_t object_goroutine_id_offset(const struct object *object);
