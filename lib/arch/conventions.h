/* The calling conventions that are known, whichever architecture this was built for. */
#pragma once

#include "arch/convention.h"

/* Returns the platform's convention or Go's, or NULL if it is not known. */
const struct convention *convention_for(uint16_t elf_machine, bool is_64_bit, bool is_go);
