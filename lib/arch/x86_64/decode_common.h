/* Decoding the instructions that have a form in opcode_forms.h. */
#pragma once

#include "arch/code.h"

#define COMMON_REACH 24 /* how many bytes may be read, however short the instruction is */

/* False if the instruction has no form, though it may still be valid. */
bool decode_common(const uint8_t *code, uint64_t address, struct instruction *out);
