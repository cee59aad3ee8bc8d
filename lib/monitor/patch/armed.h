/*
 * The monitor's account of all that is armed in one address space. A fork copies the patches in the
 * kernel, so they are kept here as plain arrays, which parent and child share until either changes
 * them. All addresses are runtime addresses.
 */
#pragma once

#include "arch/code.h"
#include "jit/trampoline.h"
#include "monitor/patch/return_addresses.h"
#include "resolve/registry.h"

/* Bytes of the target's code that we have replaced. */
struct poke {
	uint64_t address;
	uint8_t size;
	uint8_t original[PATCH_MAX];
	uint8_t code[PATCH_MAX];
};

#define PATCH_STAGES 4

/* A breakpoint or a jump, and the instructions that it stands in for. */
struct patch {
	uint64_t start;
	uint64_t end;
	uint64_t relocated; /* where they run now; 0 if the monitor emulates them */
	uint64_t hop;	    /* where the jump is, if the start only has a short hop to it; or 0 */
	bool is_jump;
	bool is_bypassed; /* nothing is written: only links lead to its relocated code */
	bool is_tied;	  /* it needs another patch, or another needs it */
	uint8_t stage; /* it is written after the patches of lower stages, and taken out before them
			*/
	struct {
		enum instruction_kind kind : 8;
		uint8_t length;
		uint8_t bytes[INSTRUCTION_MAX];
	} first; /* of its instructions; patch_first_instruction() gives all that is known of it */
	struct poke pokes[2]; /* in the order of writing: the jump or the breakpoint, and the hop */
};

static inline size_t patch_poke_count(const struct patch *patch)
{
	return patch->is_bypassed ? 0 : patch->hop ? 2 : 1;
}

struct instruction patch_first_instruction(const struct patch *patch, struct decoder *decoder);

/* Whether all stays sound if a fault's handler returns to the original instruction, or skips it. */
static inline bool patch_bears_faults(const struct patch *patch)
{
	return patch->start + patch->first.length == patch->end && !patch->is_tied;
}

/* One patch of a group needs another, its support. patch/ties.h has the operations. */
struct tie {
	uint64_t patch; /* both are starts */
	uint64_t support;
	uint64_t exit;	 /* the distance in the support's relocated code that is linked, or 0 */
	uint64_t target; /* where that leads in the program */
	uint64_t gate;	 /* and where it leads while it is linked; always in the patch's code */
	uint8_t stage;	 /* the patch's */
};

/* An instruction at which something is to happen: the hits of any number of sites, or a hook. */
struct patch_point {
	uint64_t address;
	uint64_t load_bias;  /* for the globals that its fields read */
	uint32_t first_site; /* a position in armed.sites */
	uint32_t site_count;
	bool is_loader_hook;			 /* the dynamic loader reports here */
	const struct syscall_site *syscall_site; /* if it is a hook on a system call */
};

struct trampoline {
	uint64_t address; /* first, for base/ranges.h */
	uint64_t site;
	uint64_t gate; /* the place in the relocated code that jumps here */
	struct trampoline_map map;
};

struct armed {
	VEC(struct patch) patches;
	VEC(struct patch_point) points;
	VEC(struct site *) sites;
	VEC(struct trampoline) trampolines; /* those of a patch that was redone stay */
	VEC(struct tie) ties;	     /* those of a patch that was redone stay, with no starts */
	VEC(uint64_t) resume_points; /* sorted; no patch may hide one. See resume_points.h */
	VEC(uint64_t) semaphores;    /* the ones that we have raised */
	struct map point_index;	     /* positions, by address */
	struct map patch_index;	     /* positions, by start */
	struct map hop_index;	     /* positions of patches, by their hop */
	void *owners; /* of all the above but the resume points and semaphores; see base/shared.h */
	/* So many trampolines are by address, and so are the rest, so a new one moves few others.
	 */
	size_t early_trampolines;
	struct return_addresses returns;
	uint64_t traps_for_resume_points;
	bool has_breakpoints;
	bool resumes_anywhere; /* its resume points could not be found */
	bool has_stale_code;   /* some trampolines belong to modules that are gone */
	uint64_t seal;	       /* marks the notes that its hooks leave; 0 until it has any */
};

/* The patch point at an address, or NULL. */
const struct patch_point *armed_point(const struct armed *armed, uint64_t runtime_address);

/* The patch that has moved the instruction at an address, or NULL. */
const struct patch *armed_patch(const struct armed *armed, uint64_t runtime_address);

/* The trampoline around an address, or NULL. */
const struct trampoline *armed_trampoline(const struct armed *armed, uint64_t runtime_address);

/* Has to come between adding trampolines and looking for one. */
void armed_sort_trampolines(struct armed *armed);

/* The first of a patch point's sites, which lie in a row. */
static inline struct site **armed_sites_of(const struct armed *armed,
					   const struct patch_point *point)
{
	return armed->sites.items + point->first_site;
}

bool armed_has_site(const struct armed *armed, uint64_t runtime_address, uint32_t site_id);

/* The rest return false if memory ran out. */

/* Makes room for so many more patch points, with a patch each. */
MUST_CHECK bool armed_reserve(struct armed *armed, size_t points);

/* Rebuilds the indexes, or adds to them the patches and patch points from these positions on. */
MUST_CHECK bool armed_index(struct armed *armed);
MUST_CHECK bool armed_index_from(struct armed *armed, size_t first_patch, size_t first_point);

/*
 * Forgets the patch that starts at an address, and the patch point there. Others move in the
 * arrays.
 */
MUST_CHECK bool armed_remove_at(struct armed *armed, uint64_t runtime_address);

MUST_CHECK bool armed_share(struct armed *to, struct armed *from);

/* Has to come before any change of what may be shared. */
MUST_CHECK bool armed_own(struct armed *armed);

void armed_free(struct armed *armed);
