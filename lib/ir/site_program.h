/*
 * A site's program, finished: its fields and its filter, and how their work is split.
 *
 * A hit computes all that it can, and its record has the results: the *captures*. Most fields are
 * one capture. But a hit does not know the call's duration, cannot use floating point and has no
 * symbols. Of a value that needs those, the largest parts that do not are captured, and the host
 * evaluates the rest. The filter is split in the same way, so the host has the last word on it.
 * Where pairing allows, a site also tries the filter first, and leaves no record if that says no.
 */
#pragma once

#include "base/map.h"
#include "ir/builder.h"

#define PLAN_MAX_VALUES (PLAN_MAX_FIELDS + PLAN_MAX_MEMBERS + IR_MAX_ENTRIES)
#define PLAN_MAX_CAPTURES 256

/* What a hit of a program needs in the target, besides registers and memory. */
enum program_need {
	NEEDS_RETURN_TABLE = 1 << 0,
	NEEDS_SAVED_VALUES = 1 << 1,
	NEEDS_KERNEL = 1 << 2, /* to ask it about the thread */
	NEEDS_ERRNO = 1 << 3,
};

/* What a program holds. The arrays follow it in one block, with no pointers, to be copied as is. */
struct program_counts {
	uint32_t size; /* of the block */
	uint32_t nodes, labels, fields, lookups, captures, text_bytes;
	uint16_t shown; /* the first fields; members, entry values and own ones follow */
	uint16_t entry_count;
	ir_ref filter;	/* or IR_NONE */
	bool may_fail;	/* some capture may, so a payload starts with fault bits */
	bool is_plain;	/* each field is a capture, in order, and the word is all that it shows */
	uint32_t needs; /* enum program_need */
};

/* It never changes, and is a block of base/shared.h. */
struct site_program {
	struct map longer; /* see plan.c */
	struct ir_code code;
	const struct label *labels; /* each field's are in order of value */
	const struct field *fields;
	const struct lookup *lookups;
	const ir_ref *captures;
	struct program_counts counts;
	uint64_t arrays[];
};

extern const struct site_program empty_site_program;

/* Returns NULL if memory has run out, now or during the building. */
struct site_program *site_program_finish(const struct ir *ir);

/* Makes a program of a copy of another's block. NULL if memory ran out or the size is wrong. */
struct site_program *site_program_from_block(const void *block, size_t size);

/* Returns what is to take the node's place in `to`, or IR_NONE to copy it. */
typedef ir_ref ir_rewriter(void *context, struct ir *to, const struct site_program *from,
			   ir_ref ref);

/*
 * Starts `to`, which is empty, as a copy of a program. `rewrite` may be NULL. It is asked about
 * each node before its operands, but not about those that an IR_ENTRY stands for.
 */
void site_program_reopen(const struct site_program *from, ir_rewriter *rewrite, void *context,
			 struct ir *to);

/* Copies one value of a program. */
ir_ref site_program_copy_value(const struct site_program *from, ir_ref ref, struct ir *to);

/*
 * Calls `visit` for the nodes that a value is made of, but those under an IR_ENTRY, until it says
 * no.
 */
typedef bool node_visitor(void *context, const struct site_program *program, ir_ref ref);
bool site_program_visit(const struct site_program *program, ir_ref ref, node_visitor *visit,
			void *context);

/* Does the same for all the captures. Returns whether `visit` always said yes. */
bool site_program_visit_captures(const struct site_program *program, node_visitor *visit,
				 void *context);

/* Splits a value into a constant that it ends by adding, or 0, and the rest, which it returns. */
ir_ref site_program_without_offset(const struct site_program *program, ir_ref ref,
				   uint64_t *offset);

static inline const char *field_name(const struct site_program *program, const struct field *field)
{
	return program->code.texts + field->name;
}

/* Why the field can never have a value here, or NULL. */
static inline const char *field_unavailable(const struct site_program *program,
					    const struct field *field)
{
	const struct ir_node *node = &program->code.nodes[field->value];

	return field->value && node->op == IR_FAIL ? ir_text_of(program->code, node) : NULL;
}

static inline bool field_is_data(const struct field *field)
{
	return field->type == SDTRACE_TYPE_STRING || field->type == SDTRACE_TYPE_BYTES;
}

/* The enum's name for the value, or NULL. */
const char *field_label(const struct site_program *program, const struct field *field,
			uint64_t value);
