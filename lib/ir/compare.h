/* Comparing numbers of any two kinds, where possible in a way that a trampoline can run. */
#pragma once

#include "ir/builder.h"

/* 1 if the order of A to B is among `orders`, or else 0. */
ir_ref ir_compare(struct ir *ir, unsigned int orders, ir_ref a, enum ir_kind a_kind, ir_ref b,
		  enum ir_kind b_kind);
