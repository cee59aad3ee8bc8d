/*
 * Which implementation each IFUNC has chosen in one process. A probe on an IFUNC has sites in all
 * its implementations, and one at the return of its resolver. Another IFUNC may choose the same
 * code, so an implementation's hits only count for the probe if its own resolver chose that one.
 */
#pragma once

#include "backend/session_state.h"

/* All zeroes is an empty one. */
struct ifunc_results {
	struct map seen; /* a set: the resolvers that were seen to return, and what they chose */
};

/*
 * Records that the resolver of `site`, a ROLE_CHOICE, has returned `chosen` at `pc`. Both are
 * runtime addresses. Warns if the probe has no site in what it chose. False if memory ran out.
 */
MUST_CHECK bool ifunc_results_add(struct ifunc_results *choices, struct session_state *state,
				  const struct session_site *site, pid_t pid, uint64_t chosen,
				  uint64_t pc);

/* Whether hits count at a site that its probe names through an IFUNC. */
bool ifunc_results_allow(const struct ifunc_results *choices, const struct session_site *site);

/* Gives a forked child its parent's choices. False if memory ran out. */
MUST_CHECK bool ifunc_results_copy(struct ifunc_results *to, const struct ifunc_results *from);

void ifunc_results_free(struct ifunc_results *choices);
