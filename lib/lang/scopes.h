/* Fetch plans for probes on code, from the calling convention and from DWARF. */
#pragma once

#include "dwarf/variables.h"
#include "ir/plan.h"
#include "lang/probe.h"

/*
 * The functions below make the plan for the probe's fields, or for the default ones if it lists
 * none. `function` is the link address of a function's start. They fail only if memory runs out;
 * the caller frees the plan either way. A plan leaves room for PLAN_OWN_FIELDS more.
 */

/* This plan holds at the function's start, and until an argument or the stack pointer changes. */
int plan_at_entry(const struct probe_spec *probe, struct object *object, uint64_t function,
		  struct plan *out, struct error *err);

/*
 * Plans for the entry of a piece that the compiler has split off, such as f.part.0, where there is
 * no DWARF.
 */
int plan_at_part(const struct probe_spec *probe, struct object *object, uint64_t part,
		 struct plan *out, struct error *err);

/* Plans for the start of an inlined call. */
int plan_at_copy(const struct probe_spec *probe, struct object *object,
		 const struct code_place *place, struct plan *out, struct error *err);

/*
 * For a call that began inlined, plan_at_return() takes one of these as `function`. No code is ever
 * at these addresses.
 */
#define INLINED_WITH_RESULT 0
#define INLINED_WITHOUT_RESULT 1

/* This plan holds at any instruction that returns for the function, wherever that lies. */
int plan_at_return(const struct probe_spec *probe, struct object *object, uint64_t function,
		   struct plan *out, struct error *err);

/*
 * The same for the end of an inlined call, whose entry() is as of `start`. `result_of` is what
 * plan_at_return() would take as `function`.
 */
int plan_at_copy_end(const struct probe_spec *probe, struct object *object, uint64_t result_of,
		     const struct code_place *start, struct plan *out, struct error *err);

int plan_at_instruction(const struct probe_spec *probe, struct object *object,
			uint64_t link_address, struct plan *out, struct error *err);
int plan_at_line(const struct probe_spec *probe, struct object *object,
		 const struct code_place *place, struct plan *out, struct error *err);
