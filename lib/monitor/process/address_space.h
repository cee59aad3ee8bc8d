/*
 * One address space, with the threads that share it and all that we have done to it. What a fork
 * copies in the kernel is kept here as plain arrays, so that it can be copied too.
 */
#pragma once

#include "jit/trampoline.h"
#include "monitor/monitor.h"
#include "monitor/patch/arena.h"
#include "monitor/patch/tail_calls.h"
#include "monitor/ring/rings.h"
#include "proc/maps.h"

/* One load of a file, or a copy of some of its code; see copies.h. */
struct module {
	struct file *file; /* NULL if it cannot be traced */
	uint64_t load_bias;
	uint64_t data_bias;	  /* the same, unless it is a copy: then the original's */
	struct code_range extent; /* runtime addresses, as all in this header are */
	struct mapping anchor;	  /* the mapping that it was found by; its path is not kept */
	bool fresh;		  /* none of its code has run */
	bool is_copy;
	bool armed;
	bool announced; /* the host knows of it, for unwinding */
};

static inline bool module_has(const struct module *module, uint64_t link_address)
{
	return code_range_has(&module->extent, module->load_bias + link_address);
}

/* Bytes of the target's code that we have replaced. */
struct poke {
	uint64_t address;
	uint8_t size;
	uint8_t original[PATCH_MAX];
	uint8_t code[PATCH_MAX];
};

/* The instructions under a breakpoint or a jump. */
struct patch {
	uint64_t start;
	uint64_t end;
	uint64_t relocated; /* 0 for a breakpoint whose instruction is emulated */
	uint64_t hop;	    /* where its jump is, if not at the start */
	bool is_jump;
	struct instruction first;
	struct poke pokes[2]; /* in the order of writing: the jump or the breakpoint, and the hop */
};

static inline size_t patch_poke_count(const struct patch *patch)
{
	return patch->hop ? 2 : 1;
}

/* An instruction that is probed, by however many probes. */
struct patch_point {
	uint64_t address;
	uint64_t load_bias;
	uint32_t first_site; /* in the space's `sites` */
	uint32_t site_count;
	bool is_loader_hook;			 /* where the dynamic loader reports */
	const struct syscall_site *syscall_site; /* if it is a hook on a system call */
};

struct trampoline {
	uint64_t address;
	uint64_t site;
	uint64_t gate;
	struct trampoline_map map;
};

/* Everything that is armed. */
struct armed {
	VEC(struct patch) patches;
	VEC(struct patch_point) points;
	VEC(struct site *) sites;
	VEC(struct trampoline) trampolines; /* by address; those of a patch that was redone stay */
	VEC(uint64_t) semaphores;
	struct map point_index; /* by address */
	struct map patch_index; /* by start */
	struct map hop_index;
	struct tail_calls tail_calls;
	bool has_breakpoints;
	uint64_t seal; /* of the notes that its hooks leave; 0 until it has any */
};

struct loader {
	uint64_t hook;
	uint64_t debug; /* its struct r_debug, or 0 */
	bool debug_is_pointer;
	bool is_libc;  /* as in musl, so it also makes the program's own system calls */
	bool silent;   /* it has no hook */
	bool starting; /* it has not yet mapped the libraries that the program links */
};

/* What is to be done once all the threads have stopped. */
enum work {
	WORK_ATTACH = 1 << 0,	   /* make sure that we have every thread */
	WORK_DESCENDANTS = 1 << 1, /* attach its children */
	WORK_SURVEY = 1 << 2,	   /* see which program it is, and find its loader */
	WORK_ARM = 1 << 3,	   /* arm new modules, and give a forked child its rings */
	WORK_REBUILD = 1 << 4,	   /* take everything out, and arm what is wanted now */
	WORK_LEAVE = 1 << 5,
	WORK_HANDLERS = 1 << 6, /* put back the handlers that our traps have reset */
};

struct address_space {
	struct monitor *monitor;
	VEC(struct thread *) threads;
	int memory_fd;
	int maps_fd;
	pid_t opened_by;  /* the thread whose files those are */
	pid_t first_tid;  /* the way to its files until it has threads */
	struct maps maps; /* as of the last scan */

	VEC(struct module) modules;
	VEC(uint64_t) barriers;	   /* instructions that have faulted under a jump */
	struct map generated_code; /* by start: a hash of code that was found to be no copy */
	struct armed armed;
	struct arena arena;
	struct rings rings;
	struct loader loader;
	char no_jumps[200]; /* why it can only have breakpoints, or empty */
	bool foreign;	    /* it is only followed: its code is not ours to touch */
	bool left;	    /* it is restored, and only waits for a thread to be detachable */
	bool at_exec;	    /* its program has not begun */
	bool may_decline;   /* the host would sooner have the kernel trace it than breakpoints */
	bool shadow_stack;
	bool announced;	      /* the host knows of its vDSO, and the next is set */
	uint64_t stack_start; /* the stack pointer that the program began with, or 0 */
	bool has_stale_code;  /* captures of modules that are gone */

	struct {
		uint64_t ticks, time;
	} epoch; /* both clocks, read together when it was made */

	unsigned int work;
	bool holding;
	bool owed;	    /* the host's request waits for its work */
	uint64_t hold_ends; /* when to let the others run if one thread will not stop */
	pid_t stuck_tid;    /* that thread, whose next stop renews the hold */
};

/* Empty and without threads. NULL if memory ran out. */
struct address_space *address_space_new(struct monitor *monitor);

/* What a fork makes of `parent`. */
struct address_space *address_space_fork(const struct address_space *parent);

void address_space_free(struct address_space *space);

/* Opens the memory and the maps through one of its threads. */
int address_space_open(struct address_space *space, pid_t tid);

/* A thread that has not begun to exit, or NULL; and the pid to name in messages. */
struct thread *address_space_thread(const struct address_space *space);
pid_t address_space_pid(const struct address_space *space);

/* How much we may map in it. Under a limit on its address space, it keeps most of what is left. */
uint64_t address_space_allowance(const struct address_space *space);

/* These ignore the protection of pages, as a debugger does. */
bool address_space_read(const struct address_space *space, uint64_t runtime_address, void *out,
			size_t size);
bool address_space_write(const struct address_space *space, uint64_t runtime_address,
			 const void *data, size_t size);
struct memory address_space_memory(struct address_space *space);

/* The instruction that the process has there now. */
bool address_space_decode(const struct address_space *space, uint64_t runtime_address,
			  struct instruction *out);

const struct patch_point *address_space_point(const struct address_space *space,
					      uint64_t runtime_address);

/* The patch that has moved the instruction at this address. */
const struct patch *address_space_patch(const struct address_space *space,
					uint64_t runtime_address);

/* Rebuilds the indexes, or adds to them the patches and patch points from these positions on. */
MUST_CHECK bool armed_index(struct armed *armed);
MUST_CHECK bool armed_index_from(struct armed *armed, size_t first_patch, size_t first_point);

/* Forgets the patch that starts at an address, and the patch point there. Others take their
 * positions. */
MUST_CHECK bool armed_remove_at(struct armed *armed, uint64_t runtime_address);
void armed_free(struct armed *armed);
