/* How a function is called: where its convention puts each value, and whether that holds. */
#pragma once

#include "dwarf/go_abi.h"
#include "dwarf/subprogram.h"

struct call {
	struct location_query query; /* at the function's start */
	const struct convention *convention;
	struct parameters parameters;
	struct go_call go;

	/* These are for C and C++. */
	bool result_is_placed;
	struct argument_place result;
	struct call_state used;
	size_t word_count; /* integer words in memory */
	bool all_placed;
	bool has_other_convention;
	bool by_convention;
	bool is_misplaced; /* the prologue disagrees, so DWARF does not tell the whole story */
};

/* False if memory ran out. The caller frees the call either way. */
bool call_read(struct object *object, struct subprogram *subprogram, struct call *call);

void call_free(struct call *call);

#define AUTO_CALL __attribute__((cleanup(call_free)))

/* Whether the parameter is where `place` says. */
bool call_is_placed(const struct call *call, struct parameter *parameter);

/*
 * Whether Go's DWARF puts the parameter in the register of an earlier one, as it now and then does.
 */
bool call_disproves(const struct call *call, struct parameter *parameter);

static inline bool call_is_go(const struct call *call)
{
	return call->convention && !call->convention->place_argument;
}

bool subprogram_is_c_or_cxx(struct subprogram *subprogram);
bool subprogram_returns_nothing(struct subprogram *subprogram);
