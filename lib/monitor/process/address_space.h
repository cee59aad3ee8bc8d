/*
 * One address space, with the threads that share it and all that we have done to it. Those threads
 * belong to one process, but for the children of vfork() and of clone() with CLONE_VM. All
 * addresses here are runtime addresses.
 */
#pragma once

#include "arch/errno_location.h"
#include "monitor/patch/arena.h"
#include "monitor/patch/armed.h"
#include "monitor/ptrace/thread.h"
#include "monitor/ring/rings.h"
#include "proc/maps.h"
#include "proc/status.h"

enum space_state {
	SPACE_RUNNING,
	SPACE_STOPPING, /* each thread is parked as it stops */
	SPACE_STOPPED,	/* none can run, and the work is being done */
	SPACE_LEFT, /* it is restored, and only waits until a thread that is away can be detached */
};

/* What is to be done once all the threads have stopped. */
enum work {
	WORK_ATTACH = 1 << 0,	   /* make sure that we have every thread */
	WORK_DESCENDANTS = 1 << 1, /* attach its children */
	WORK_SURVEY = 1 << 2,	   /* see which program it is, and find its loader */
	WORK_ARM = 1 << 3,	   /* arm new modules, and give a forked child its rings */
	WORK_REBUILD = 1 << 4,	   /* take everything out, and arm what is wanted now */
	WORK_LEAVE = 1 << 5,	   /* restore it, and detach its threads */
	WORK_HANDLERS = 1 << 6,	   /* put back the handlers that our traps have reset */
};

/* This work can be put off while it is being prepared. */
#define WORK_OF_ARMING (WORK_ATTACH | WORK_DESCENDANTS | WORK_SURVEY | WORK_ARM | WORK_REBUILD)

/* ptrace/stop_world.c begins a stop, and work.c ends it. */
struct world_stop {
	unsigned int work;     /* a set of enum work */
	bool owed;	       /* the host's request waits for that work */
	uint64_t next_look;    /* when to let the others run if one thread does not stop */
	uint64_t deadline;     /* when to give up on that thread */
	pid_t stuck_tid;       /* that thread, whose next stop makes us try again */
	unsigned int attempts; /* since the world was last stopped */
	bool is_put_off; /* the work is being prepared, and only the threads that are held wait */
	bool holds_all;	 /* no thread may run until the work is done */
	bool is_frozen;	 /* by its control group, so no thread can be borrowed */
	uint64_t began_at;
	uint64_t not_before; /* the threads get to run until then, between two stops for a draft */
	unsigned int rebuilds; /* how many have been asked for */
};

/* Its files in /proc, which address_space.c opens. */
struct proc_files {
	int memory_fd;
	int maps_fd;
	pid_t opened_by;  /* the thread whose files those are */
	pid_t first_tid;  /* the way to them until it has threads */
	struct maps maps; /* as of the last scan */
	bool is_scanned;  /* no thread has run since that, so the next one can be left out */
};

/* What is known of the program that runs in it. An exec makes a new address space. */
struct program {
	bool foreign;	  /* it is only followed: its code is not ours to touch */
	bool at_exec;	  /* it has not begun */
	bool may_decline; /* the host would sooner have the kernel trace it than breakpoints */
	bool announced;	  /* the host knows of its vDSO, and `stack_start` is set */
	bool has_status;  /* `status` has been read at the exec */
	struct status status;
	uint64_t stack_start; /* the stack pointer that it began with, or 0 */
	struct {
		uint64_t ticks, time;
	} epoch; /* both clocks, read together when we first met it */
};

/* Whether trampolines may make the calls of runtime_questions(). */
enum questions {
	QUESTIONS_UNTRIED,
	QUESTIONS_ALLOWED,
	QUESTIONS_FORBIDDEN,
};

/* What patch/planner.c has to respect. Each is set by the module that finds it out. */
struct patch_limits {
	char no_jumps[200]; /* why it can only have breakpoints, or empty */
	bool shadow_stack;  /* calls and returns have to stay where they are */
	enum questions questions;
	VEC(uint64_t) barriers;	    /* instructions that have faulted under a jump */
	struct map refused_entries; /* by id: sites whose branch back was refused here */
	unsigned int refused_as_of; /* those refusals last until stop.rebuilds is past this */
};

/* One load of a file, or a copy of some of its code. modules.c keeps the list. */
struct module {
	struct file *file; /* NULL if it cannot be traced */
	uint64_t load_bias;
	uint64_t data_bias; /* where its data is: in a copy, the load bias of the original */
	struct code_range extent;
	struct mapping anchor; /* the mapping that it was found by, without its path */
	bool fresh;	       /* none of its code has run */
	bool is_copy;
	bool is_permanent; /* the loader will never unload it */
	bool may_be_gone;  /* it has needed nothing, so we would not have heard of an unload */
	bool armed;
	bool announced; /* the host knows of it, for unwinding */
};

struct modules {
	struct module *items;
	size_t count;
	size_t capacity;
};

static inline bool module_has(const struct module *module, uint64_t link_address)
{
	return code_range_has(&module->extent, module->load_bias + link_address);
}

/* As in struct link. */
struct loader_mutes {
	uint32_t change, close;
};

/* The dynamic loader, as loader.c has found it. */
struct loader {
	uint64_t hook;	       /* its _dl_debug_state() */
	uint64_t debug;	       /* its struct r_debug, or 0 */
	bool debug_is_pointer; /* `debug` is the place of a pointer to that */
	bool is_libc;	       /* as in musl, so it also makes the program's own system calls */
	bool silent;	       /* it has no hook */
	bool starting;	       /* it has not yet mapped the libraries that the program links */

	/* The rest is for a loader whose mmap() and close() have hooks. */
	bool has_call_hooks;
	bool has_mapped;   /* it has begun to map libraries */
	bool has_ignored;  /* since the last scan it has mapped a file that needed nothing */
	bool awaits_close; /* a file may be half mapped that has to be looked at */
	bool is_adding;	   /* at its last call of the hook */
	bool watch_is_due; /* loader_watch_update() has to run before any thread does */
	struct loader_mutes mutes;
};

/* The memory of the handler by which it outlives us; see signal/rescue.h. */
struct rescue_area {
	uint64_t start, size; /* 0 if there is none */
	bool is_active;	      /* it has breakpoints, and so the handler */
};

enum youth_stage {
	YOUTH_OVER, /* or it never was young */
	YOUTH_MAPPING,
	YOUTH_RELOCATING,
	YOUTH_FOLLOWED,
};

/* A program that is not armed yet; see youth.h. */
struct youth {
	enum youth_stage stage;
	struct youth_notes *notes; /* in the program's file */
	unsigned int calls_left;
	uint64_t call_began; /* in ticks */
};

struct tripwire {
	uint64_t start;
	struct code_range alarm; /* its relocated code follows */
	struct poke pokes[2];	 /* the jump, and the hop to it if it has one */
};

/* These belong to patch/tripwires.c. */
struct tripwires {
	VEC(struct tripwire) all;
	struct code_range used; /* of the loader's spare bytes, which end at `limit` */
	uint64_t limit;
	uint64_t trigger;
};

/* These belong to patch/saved_values.c. */
struct saved_values {
	uint64_t runtime_address; /* of the table, if the target has it */
	struct saved_slot *own;	  /* or else the table, once it is needed */
	bool is_tried;
};

struct address_space {
	struct monitor *monitor;
	enum space_state state;
	VEC(struct thread *) threads;
	struct world_stop stop;
	struct proc_files proc;
	struct program program;
	struct modules modules;
	struct map generated_code; /* by start: a hash of code that was found to be no copy */
	struct loader loader;
	struct youth youth;
	struct tripwires tripwires;
	struct patch_limits limits;
	struct armed armed;
	struct draft *draft;		 /* the next plan, while it is being made; or NULL */
	struct code_reader *code_reader; /* only while patches are being planned */
	struct arena arena;
	struct rescue_area rescue;
	struct rings rings;
	struct saved_values saved;
	struct errno_location errno_location; /* with a runtime address; zeroes until it is found */
};

/* The one function that changes its state. */
void address_space_set_state(struct address_space *space, enum space_state state);

/* A thread that has not begun to exit, or NULL. */
struct thread *address_space_thread(const struct address_space *space);

/* A thread that a stop of the world still has to wait for, or NULL. */
struct thread *address_space_straggler(const struct address_space *space);

bool address_space_holds_a_thread(const struct address_space *space);

/*
 * Whether all its threads are dying. Then no step of arming can succeed, and such a failure says
 * nothing about a site, and costs no hit.
 */
bool address_space_is_dying(const struct address_space *space);

/* The process of its oldest thread. It must have threads. */
static inline struct process *address_space_process(const struct address_space *space)
{
	return space->threads.items[0]->process;
}

/* Sets limits.no_jumps. The jumps that it has stay until its next rebuild. */
void address_space_forbid_jumps(struct address_space *space, const char *reason);

/* The pid to name in messages. */
pid_t address_space_pid(const struct address_space *space);

/* Warns the host of a failure here, and of the hits that it costs. */
void address_space_warn_of(const struct address_space *space, const struct error *cause,
			   const char *effect);

/* The module around an address, or NULL. */
struct module *address_space_module(const struct address_space *space, uint64_t runtime_address);

/* Whether an address lies in a file of Go. */
bool address_space_is_go_at(const struct address_space *space, uint64_t runtime_address);

/* How much we may map in it. Under RLIMIT_AS, the program keeps most of what is left. */
uint64_t address_space_allowance(const struct address_space *space);

/* Opens the memory and the maps through one of its threads. */
int address_space_open(struct address_space *space, pid_t tid);

/* These ignore the protection of pages, as a debugger does. */
bool address_space_read(const struct address_space *space, uint64_t runtime_address, void *out,
			size_t size);
bool address_space_write(const struct address_space *space, uint64_t runtime_address,
			 const void *data, size_t size);
struct memory address_space_memory(struct address_space *space);

/* Decodes the instruction that the process has there now. */
bool address_space_decode(const struct address_space *space, uint64_t runtime_address,
			  struct instruction *out);

/* Reads /proc/TID/status. Until a program has begun, one reading serves all who ask. */
int thread_status(const struct thread *thread, struct status *out, struct error *err);

/* The number of the system call that the kernel has stepped a stopped thread back to, or -1. */
int64_t thread_next_call(struct thread *thread);
