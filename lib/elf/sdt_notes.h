/*
 * USDT markers: the stapsdt notes of a file, whether each can safely be armed, and their operands.
 */
#pragma once

#include "elf/types.h"

/* Gives the file's markers, in the order in which it lists them. */
int object_notes(struct object *object, const struct note **notes, size_t *count,
		 struct error *err);

/* Parses the note's operand at `index` with this file's symbols. False past the last. */
bool object_operand(struct object *object, const struct note *note, size_t index,
		    struct operand *out);

/* Parses one operand that operand_next() has cut out of a note, with this file's symbols. */
void object_parse_operand(struct object *object, const char *text, size_t length,
			  struct operand *out);
