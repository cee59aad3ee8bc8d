/* Finding, without decoding, where code prepares a system call. */
#pragma once

#include "base/util.h"

/*
 * The first place in `code` that could be an instruction which puts this small constant in the
 * register of a system call's number, or of one of a function's first two arguments. Or NULL.
 */
const uint8_t *code_find_constant(const uint8_t *code, size_t size, uint16_t value);
