/*
 * What a process with breakpoints needs in order to outlive its monitor. The monitor writes it, and
 * the rescue handler reads it. monitor/signal/rescue.h explains the whole.
 */
#pragma once

/* The handler has this many entry points, and each stands for one action of the program's. */
#define RESCUE_ACTIONS 32
#define RESCUE_ENTRY_SIZE 16

/* The first stands for the default action. */
#define RESCUE_DEFAULT_ACTION 0

#ifndef __ASSEMBLER__

#include "runtime/freestanding.h"

#define HANDLER_DEFAULT 0
#define HANDLER_IGNORE 1

/* The kernel's struct sigaction. */
struct signal_action {
	uint64_t handler, flags, restorer, mask;
};

/* The si_code of a breakpoint's trap that the monitor has begun to deal with. */
#define TRAP_CLAIMED (-0x5d7)

/* The start of a siginfo_t. */
struct trap_info {
	int32_t signal, error, code;
	uint32_t unused[3];

	/* These are for TRAP_CLAIMED. */
	uint64_t claimed_pc;	 /* the pc with which the thread trapped */
	uint64_t has_mask, mask; /* its mask, if the monitor is about to change that */
};

/*
 * While a thread has SIGTRAP blocked, this signal is blocked in its place. Linux never sends
 * SIGSTKFLT, and programs only block it along with all others.
 */
#define MASK_OF(signal) (UINT64_C(1) << ((signal)-1))
#define MASK_TRAP MASK_OF(5)
#define MASK_STAND_IN MASK_OF(16)

#define LAST_SIGNAL 64
#define MASK_UNBLOCKABLE (MASK_OF(9) | MASK_OF(19))
#define MASK_OF_FAULTS (MASK_OF(4) | MASK_OF(7) | MASK_OF(8) | MASK_OF(11))
#define MASK_OF_RARE (MASK_OF(25) | MASK_OF(26)) /* SIGXFSZ and SIGVTALRM */

/*
 * A thread's own mask, as far as can be told without the monitor's notes. A thread that blocks
 * nearly all signals is taken to block SIGTRAP if it blocks the other faults.
 */
INLINED uint64_t mask_without_stand_in(uint64_t mask)
{
	if ((mask & (MASK_TRAP | MASK_STAND_IN)) != MASK_STAND_IN)
		return mask;
	if ((mask & MASK_OF_RARE) != MASK_OF_RARE)
		return (mask & ~MASK_STAND_IN) | MASK_TRAP;
	return (mask & MASK_OF_FAULTS) == MASK_OF_FAULTS ? mask | MASK_TRAP : mask;
}

/*
 * The flag that marks an action whose mask has lost SIGTRAP. It has no effect on that signal:
 * SA_NOCLDWAIT only concerns SIGCHLD, and SA_EXPOSE_TAGBITS only the faults on a pointer.
 */
INLINED uint64_t handler_mask_mark(int signal)
{
	return signal == 7 || signal == 11 ? 0x2 : 0x800;
}

/* A mask with nearly all signals needs no stand-in to tell a handler's sigprocmask() of SIGTRAP. */
INLINED uint64_t handler_mask_stand_in(uint64_t mask)
{
	return (mask & MASK_OF_RARE) == MASK_OF_RARE ? 0 : MASK_STAND_IN;
}

/* Takes SIGTRAP out of the mask of a handler for another signal. False if that changes nothing. */
INLINED bool handler_mask_hide(int signal, struct signal_action *action)
{
	uint64_t stand_in = handler_mask_stand_in(action->mask);

	if (MASK_OF(signal) == MASK_TRAP || action->handler <= HANDLER_IGNORE ||
	    (action->mask & (MASK_TRAP | stand_in)) != MASK_TRAP ||
	    action->flags & handler_mask_mark(signal))
		return false;
	action->mask ^= MASK_TRAP | stand_in;
	action->flags |= handler_mask_mark(signal);
	return true;
}

/* Undoes that. SA_RESETHAND may have taken the handler away since. */
INLINED bool handler_mask_reveal(int signal, struct signal_action *action)
{
	uint64_t stand_in = handler_mask_stand_in(action->mask);

	if (MASK_OF(signal) == MASK_TRAP || (action->mask & (MASK_TRAP | stand_in)) != stand_in ||
	    !(action->flags & handler_mask_mark(signal)))
		return false;
	action->mask ^= MASK_TRAP | stand_in;
	action->flags &= ~handler_mask_mark(signal);
	return true;
}

struct rescue_site {
	uint64_t runtime_address; /* of the breakpoint; 0 if the place is free */
	uint64_t resume;	  /* where its instruction runs out of line, or 0 */
	uint64_t patched;	  /* the first bytes of the instruction, with the breakpoint */
	uint32_t original;	  /* the bytes under the breakpoint */
	uint16_t length;	  /* of the instruction; 0 if the trap only ends relocated code */
	uint16_t goes_last;	  /* it is a hook that keeps SIGTRAP unblocked for the others */
};

struct rescue_action {
	struct signal_action own;	/* the program's */
	struct signal_action installed; /* what the kernel has in its place */
};

/* A write that is cut short ends at a page, so no action and no site lies across two. */
struct rescue {
	uint64_t on_trap;      /* the address of that routine */
	uint64_t withdrawn_at; /* when the breakpoints were taken out, by CLOCK_MONOTONIC; or 0 */
	uint32_t may_open;     /* no seccomp filter stands in the way of /proc/self/mem */
	uint32_t site_count;
	uint32_t next_action; /* the one to replace next */
	uint32_t is_alone;    /* the hooks are breakpoints too */
	uint32_t unused[8];
	struct rescue_action actions[RESCUE_ACTIONS];
	struct rescue_site sites[];
};

_Static_assert(offsetof(struct rescue, on_trap) == 0, "entry.S jumps through it");
_Static_assert(offsetof(struct rescue, actions) % sizeof(struct rescue_action) == 0 &&
		       SMALLEST_PAGE % sizeof(struct rescue_action) == 0 &&
		       sizeof(struct rescue_action) % sizeof(struct rescue_site) == 0,
	       "they are aligned to their size");

#endif
