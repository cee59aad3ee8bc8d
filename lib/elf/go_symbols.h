/* The symbols of a stripped Go program, made from its .gopclntab. */
#pragma once

#include "elf/types.h"

/* Go's linker adds this to the name of a function that takes its arguments on the stack. */
#define GO_STACK_SUFFIX ".abi0"

/* Adds the functions of Go's table to the object's symbols. The file must have a go_table(). */
int go_symbols_add(struct object *object, struct error *err);
