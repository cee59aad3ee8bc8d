/* MiniDebugInfo: a compressed ELF file within the file, with the symbols that .dynsym lacks. */
#pragma once

#include "elf/types.h"

/* Returns NULL if the file has none. The caller closes the result. */
struct object *mini_debug_open(const struct object *object);
