/* DWARF's stack machine, which holds values of a site's program in place of numbers. */
#pragma once

#include "dwarf/internal.h"
#include "elf/object.h"

#define STACK_MAX 16

enum number_kind {
	NUMBER_GENERIC, /* a word, whose sign is up to the operation */
	NUMBER_UNSIGNED,
	NUMBER_SIGNED,
	NUMBER_FLOAT, /* it can only be handed on */
};

/* Its value is extended to 64 bits, as its kind says. */
struct item {
	ir_ref value;
	enum number_kind kind;
	uint8_t size;
};

struct stack {
	struct item items[STACK_MAX];
	size_t depth;
};

struct effort {
	size_t steps;
	size_t branches;
	size_t calls;
};

struct machine {
	const struct location_query *query;
	struct expression_ops ops;
	struct ir *ir;
	struct effort *effort;
	struct stack stack;
	uint64_t registers; /* those that it has read */
	bool uses_caller;
	bool used_table;    /* it has read .debug_addr */
	const char *reason; /* why it failed, if there is more to say than usual */
};

/* ---- An operation returns false if it cannot be lowered ---- */

static inline bool push_item(struct machine *machine, struct item item)
{
	if (machine->stack.depth == STACK_MAX)
		return false;
	item.value = ir_extend(machine->ir, item.value, item.size, item.kind == NUMBER_SIGNED);
	machine->stack.items[machine->stack.depth++] = item;
	return true;
}

static inline struct item generic_item(const struct machine *machine, ir_ref value)
{
	return (struct item){value, NUMBER_GENERIC,
			     (uint8_t)object_word_size(machine->query->object)};
}

static inline bool push_word(struct machine *machine, ir_ref value)
{
	return push_item(machine, generic_item(machine, value));
}

static inline bool push_constant(struct machine *machine, uint64_t number)
{
	return push_word(machine, ir_constant(machine->ir, number));
}

static inline bool pop_item(struct machine *machine, struct item *out)
{
	if (machine->stack.depth == 0)
		return false;
	*out = machine->stack.items[--machine->stack.depth];
	return true;
}

static inline bool pop_integer(struct machine *machine, struct item *out)
{
	return pop_item(machine, out) && out->kind != NUMBER_FLOAT;
}
