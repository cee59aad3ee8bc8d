/*
 * The part of the arena that the rescue handler lives in. It is a mapping of its own:
 *
 *	header | runtime | struct rescue, with the program's actions | the breakpoints
 *
 * The monitor keeps no copy of it. What the target has is the truth, so a fork needs no care.
 */
#pragma once

#include "monitor/ptrace/inject.h"

struct rescue_sites {
	struct rescue_site *items;
	size_t count, capacity;
};

/*
 * Makes sure that there is an area, if the process's seccomp filters allow one and the calls that
 * the handler cannot do without.
 */
int rescue_area_prepare(struct address_space *space, struct injection *injection,
			struct error *err);

/* Makes space->rescue an active area with room for this many sites. It may move to a new one. */
int rescue_area_reserve(struct address_space *space, struct injection *injection, size_t sites,
			struct error *err);

/* The runtime address of an area's struct rescue. */
uint64_t rescue_area_data(const struct rescue_area *area);

bool rescue_area_read_sites(const struct address_space *space, const struct rescue_area *area,
			    struct rescue_sites *out);

/* A site that is still wanted must keep its position, since the write can be cut short. */
bool rescue_area_write_sites(const struct address_space *space, const struct rescue_sites *sites);

/* Tells the handler that the breakpoints are out. */
void rescue_area_mark_withdrawn(const struct address_space *space, const struct rescue_area *area);

/* Tells it whether the process may open files, which is how it takes them out. */
void rescue_area_let_open(const struct address_space *space, bool may_open);

/* Tells it whether it has to remove itself too, since no hook will be left to do so. */
void rescue_area_set_alone(const struct address_space *space, bool is_alone);

/*
 * Returns the runtime address of the action that stands in for the program's own, ready for
 * rt_sigaction(); or 0.
 */
uint64_t rescue_area_stand_in(const struct address_space *space, const struct signal_action *own);

/* If the action stands in for one of the program's, in any area, this turns it into that one. */
bool rescue_area_own_action(const struct address_space *space, struct signal_action *action);

/* Whether a mapping has an area. If it is still active, its monitor has died. */
bool rescue_area_find(const struct address_space *space, const struct mapping *mapping,
		      struct rescue_area *out);

/* Empties an area. One that a dead monitor's code may still use is never taken again. */
void rescue_area_release(const struct address_space *space, struct rescue_area *area,
			 bool is_abandoned);
