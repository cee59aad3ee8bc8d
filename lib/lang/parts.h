/* The members and the elements of values. */
#pragma once

#include "dwarf/type_members.h"
#include "lang/value.h"

/* It also goes through pointers and references. */
struct value member_named(struct lowering *lowering, const struct value *outer, const char *name);

/* One of the outer type's own members, or a base. */
struct value member_of(struct lowering *lowering, const struct value *outer,
		       const struct member *member);

/* Of a Rust enum: a word that is true while it holds that variant. */
ir_ref holds_variant(struct lowering *lowering, const struct value *outer,
		     const struct member *variant);

struct value element_of(struct lowering *lowering, const struct value *outer,
			const struct value *index);

/* Gives a struct that is only declared its definition. Otherwise the result says why not. */
struct value with_definition(struct lowering *lowering, const struct value *value);
