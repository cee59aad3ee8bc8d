/* The dynamic section. Like the loader, this module needs no section headers. */
#pragma once

#include "elf/internal.h"

/* Fills in those of the object's facts that its program headers and dynamic section give. */
void dynamic_read(struct object *object);

/* Finds the value of the first entry with a DT_* tag. */
bool dynamic_value(const struct object *object, int64_t tag, uint64_t *out);

/* These two functions return .dynsym, or NULL, and the string table of its names. */
Elf_Data *dynamic_symbols(const struct object *object);
struct cursor dynamic_strings(const struct object *object);
