/* Values as numbers: casts, arithmetic and comparisons. */
#pragma once

#include "lang/value.h"

/* Reads a scalar. An array stands for its address here, and a string or a slice for its data's. */
struct value number_of(struct lowering *lowering, const struct value *value);

/* The same, but a float fails. `use` completes "it cannot be". */
struct value integer_of(struct lowering *lowering, const struct value *value, const char *use);

struct type_facts cast_facts(const struct syntax *cast);
struct value number_cast(struct lowering *lowering, const struct value *value,
			 struct type_facts to);
struct value number_in_hex(struct lowering *lowering, const struct value *value);
struct value number_negate(struct lowering *lowering, const struct value *value);

struct value number_operate(struct lowering *lowering, enum ir_operator how, const struct value *a,
			    const struct value *b);

ir_ref number_compare(struct lowering *lowering, unsigned int orders, const struct value *a,
		      const struct value *b);

/* 1 unless the value is 0. */
ir_ref number_truth(struct lowering *lowering, const struct value *value);

struct value number_choose(struct lowering *lowering, ir_ref condition, const struct value *a,
			   const struct value *b);
