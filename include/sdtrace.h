/* SPDX-License-Identifier: MIT */
/*
 * libsdtrace: trace USDT markers, functions, source lines and instructions in Linux programs.
 *
 * Calls return 0 or a negative errno unless they say otherwise, and the handle then keeps a
 * sentence that names the cause. NULL for a handle gives -EINVAL, NULL or 0. One thread uses a
 * handle at a time, except for sdtrace_wake() and sdtrace_cancel_start().
 *
 * Option structs start with their size; NULL, or a member left zero, means the default. Structs
 * that the library hands out only grow at the end, so never allocate, copy or index them.
 */
#ifndef SDTRACE_H
#define SDTRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SDTRACE_API __attribute__((visibility("default")))

struct sdtrace;	      /* a set of probes and the processes that they apply to */
struct sdtrace_probe; /* one probe text and all its sites */
struct sdtrace_table; /* counts, histograms or spans, which the library makes of hits */
struct sdtrace_file;  /* the markers or functions of a file or a process, with no tracing */

/* This header's version. A library with the same major and no lower minor version has all of it. */
#define SDTRACE_VERSION_MAJOR 1
#define SDTRACE_VERSION_MINOR 0
#define SDTRACE_VERSION_PATCH 0

/* The version of the library that is running, as "MAJOR.MINOR.PATCH". */
SDTRACE_API const char *sdtrace_version(void);

/* ---- Tracers ---- */

enum sdtrace_backend {
	SDTRACE_BACKEND_AUTO,
	SDTRACE_BACKEND_TRACEFS,
	SDTRACE_BACKEND_PERF,
	SDTRACE_BACKEND_PTRACE,
	SDTRACE_BACKEND_JUMP,
};

/* "auto", "tracefs" and so on; NULL past the last backend. */
SDTRACE_API const char *sdtrace_backend_name(enum sdtrace_backend backend);

enum sdtrace_flag {
	SDTRACE_LOSSLESS = 1 << 0,	/* a full ring makes the target wait for the reader */
	SDTRACE_NO_FOLLOW = 1 << 1,	/* leave child processes alone */
	SDTRACE_SYSTEM_CLOCK = 1 << 2,	/* time hits with clock_gettime(), not the cycle counter */
	SDTRACE_STACKS = 1 << 3,	/* each hit carries its thread's call stack */
	SDTRACE_TRUST_SECCOMP = 1 << 4, /* take an unreadable seccomp filter to be harmless */
	SDTRACE_NESTING = 1 << 5,	/* tell how calls nest: see call_id */
};

#define SDTRACE_BUFFER_MIN ((size_t)4 << 10)
#define SDTRACE_BUFFER_DEFAULT ((size_t)16 << 20)
#define SDTRACE_BUFFER_MAX ((size_t)1 << 30)
#define SDTRACE_STRING_DEFAULT ((size_t)256)
#define SDTRACE_STRING_MAX ((size_t)1 << 20)
#define SDTRACE_STACK_MIN ((size_t)256)
#define SDTRACE_STACK_MAX ((size_t)8 << 20)
#define SDTRACE_FRAMES_MAX ((size_t)1024)

struct sdtrace_options {
	size_t size; /* sizeof(struct sdtrace_options) */
	enum sdtrace_backend backend;
	uint32_t flags;		  /* enum sdtrace_flag */
	size_t buffer_size;	  /* most bytes in a thread's ring, rounded up to a power of two */
	size_t string_size;	  /* longest str() or buf(); a longer one is cut and marked */
	const char *monitor_path; /* sdtrace-monitor; default: found relative to the library */
	size_t stack_size;	  /* most bytes of the stack that a hit copies for unwinding */
};

/* Fails with -EINVAL for an option out of range or unknown, and leaves NULL in *tracer. */
SDTRACE_API int sdtrace_new(const struct sdtrace_options *options, struct sdtrace **tracer);

/*
 * Restores the targets and lets them run on; kills a command that was never started. In a forked
 * child of the host it only releases local resources. Accepts NULL.
 */
SDTRACE_API void sdtrace_free(struct sdtrace *tracer);

/* Why the last failed call failed. Valid until the next call that fails. */
SDTRACE_API const char *sdtrace_error(const struct sdtrace *tracer);

/* Where the last failed call found its probe text wrong, in characters from 1; or else 0. */
SDTRACE_API size_t sdtrace_error_column(const struct sdtrace *tracer);

/* Before the start: tries whether a backend works here. If not, the error says what would help. */
SDTRACE_API int sdtrace_backend_check(struct sdtrace *tracer, enum sdtrace_backend backend);

/*
 * Adds a folder in which separate debug files, .dwo and .dwp files are looked for, before the
 * system's. Call it before any probe is added or command is spawned. Fails unless it is a folder.
 */
SDTRACE_API int sdtrace_add_debug_dir(struct sdtrace *tracer, const char *path);

/* ---- Targets ---- */

enum sdtrace_spawn_flag {
	SDTRACE_SPAWN_UNBLOCK_SIGNALS = 1 << 0, /* do not pass on this thread's signal mask */
};

struct sdtrace_spawn_options {
	size_t size;	       /* sizeof(struct sdtrace_spawn_options) */
	char *const *envp;     /* default: the host's environment */
	const char *directory; /* default: the host's working directory */
	const int *stdio;      /* three descriptors for 0, 1 and 2; -1 keeps the host's */
	uint64_t flags;	       /* enum sdtrace_spawn_flag */
};

/*
 * Starts argv[0], looked up in PATH, as the host's child and holds it before its first instruction
 * until sdtrace_start(). Fails with execvp()'s errno if it cannot be run. The library reaps the
 * child if it ends while traced; once tracing has stopped, that is the host's job.
 */
SDTRACE_API int sdtrace_spawn(struct sdtrace *tracer, char *const argv[],
			      const struct sdtrace_spawn_options *options);

/* The process that the last sdtrace_spawn() made, or 0. */
SDTRACE_API pid_t sdtrace_spawned_pid(const struct sdtrace *tracer);

enum sdtrace_attach_flag {
	SDTRACE_ATTACH_NO_DESCENDANTS = 1 << 0, /* skip the children that it already has */
};

struct sdtrace_attach_options {
	size_t size;	/* sizeof(struct sdtrace_attach_options) */
	uint64_t flags; /* enum sdtrace_attach_flag */
};

/*
 * Adds a running process. It is untouched until sdtrace_start(), or armed now if that has passed.
 * It may be the host itself; the thread that uses the tracer then never waits for room in a ring.
 */
SDTRACE_API int sdtrace_attach(struct sdtrace *tracer, pid_t pid,
			       const struct sdtrace_attach_options *options);

/*
 * In place of other targets: every process that maps a probe's FILE, now or later, until the tracer
 * stops. It takes a kernel backend, and each FILE has to be a path.
 */
SDTRACE_API int sdtrace_attach_all(struct sdtrace *tracer);

/*
 * Arms the probes and lets the targets run. After a failure nothing is armed, and commands are
 * killed.
 */
SDTRACE_API int sdtrace_start(struct sdtrace *tracer);

/*
 * Makes the current or next sdtrace_start() fail soon with -ECANCELED, and likewise the calls that
 * prepare it. A start that is as good as done succeeds, and after it this has no effect.
 * Thread-safe and async-signal-safe.
 */
SDTRACE_API void sdtrace_cancel_start(struct sdtrace *tracer);

/* Restores the targets for good. sdtrace_next() then delivers the rest, and the final loss. */
SDTRACE_API int sdtrace_stop(struct sdtrace *tracer);

/* Disarms every probe, and rearms those that are enabled. Processes are still followed. */
SDTRACE_API int sdtrace_pause(struct sdtrace *tracer);
SDTRACE_API int sdtrace_resume(struct sdtrace *tracer);

/* False turns every jump into a breakpoint, and true turns them back. Only jump has any. */
SDTRACE_API int sdtrace_set_jumps(struct sdtrace *tracer, bool allowed);

struct sdtrace_stats {
	enum sdtrace_backend backend; /* once started, the one that most targets have */
	bool lost_exact;	      /* false if lost is only a bound */
	uint64_t hits;		      /* delivered so far */
	uint64_t lost;		      /* reported so far */
	uint64_t filter_errors;	      /* hits rejected because a filter could not judge a value */
	uint64_t aggregated;	      /* hits that tables have taken, and that were not delivered */
	bool has_several_threads;     /* they are traced at once, which makes each jump dearer */
};

/* Running totals. The struct lives, and stays current, as long as the tracer. */
SDTRACE_API const struct sdtrace_stats *sdtrace_get_stats(const struct sdtrace *tracer);

/* A command, a process that was attached, or a descendant that SDTRACE_BACKEND_AUTO found there. */
struct sdtrace_target {
	pid_t pid;
	enum sdtrace_backend backend; /* never SDTRACE_BACKEND_AUTO */
	const char *reason;	      /* why SDTRACE_BACKEND_AUTO did not take jumps; else NULL */
};

/* The targets that have been armed; NULL past the last. They live as long as the tracer. */
SDTRACE_API const struct sdtrace_target *sdtrace_get_target(const struct sdtrace *tracer,
							    size_t index);

/* ---- Probes ---- */

/*
 * Adds a probe, before or after the start. It applies to every target, and to files that they map
 * later. `probe` may be NULL. Wrong text fails with -EINVAL, and the error gives the column.
 */
SDTRACE_API int sdtrace_add(struct sdtrace *tracer, const char *text, struct sdtrace_probe **probe);

enum sdtrace_probe_flag {
	SDTRACE_PROBE_STACKS = 1 << 0, /* as SDTRACE_STACKS, for this probe alone */
};

struct sdtrace_probe_options {
	size_t size;		     /* sizeof(struct sdtrace_probe_options) */
	uint64_t flags;		     /* enum sdtrace_probe_flag */
	struct sdtrace_table *table; /* it takes the hits, which are then no events */

	/*
	 * For a table of spans, the text of the probe that ends them. Without one, a probe on
	 * entries gets its returns, and markers pair by their names, as start and done do.
	 */
	const char *end;

	/* In place of all the above: the hits count as those of this probe, which has a table. */
	struct sdtrace_probe *alias_of;
};

/*
 * Like sdtrace_add(), with options. If the end is what fails, *probe is the start's handle, and
 * that probe has been removed.
 */
SDTRACE_API int sdtrace_add_with(struct sdtrace *tracer, const char *text,
				 const struct sdtrace_probe_options *options,
				 struct sdtrace_probe **probe);

/* The probe that ends this one's spans: as it was given, or its returns. NULL if there is none. */
SDTRACE_API struct sdtrace_probe *sdtrace_probe_end(const struct sdtrace_probe *probe);

/* Like sdtrace_add(), but only raises the semaphores of the markers; nothing is probed. */
SDTRACE_API int sdtrace_raise(struct sdtrace *tracer, const char *text,
			      struct sdtrace_probe **probe);

/*
 * When these return, the change holds in every target. Hits from before it are still delivered, so
 * a removed probe's handle stays readable until the tracer is freed.
 */
SDTRACE_API int sdtrace_disable(struct sdtrace *tracer, struct sdtrace_probe *probe);
SDTRACE_API int sdtrace_enable(struct sdtrace *tracer, struct sdtrace_probe *probe);
SDTRACE_API int sdtrace_remove(struct sdtrace *tracer, struct sdtrace_probe *probe);

/*
 * Returns 0 if the probe has had a usable site. Otherwise -ENOENT, and the error offers the nearest
 * names, or -ENOTSUP if every site was refused, and the error says why. A variable that none of its
 * sites has is -ENOENT too; adding the probe or starting fails likewise if that is known by then.
 */
SDTRACE_API int sdtrace_probe_check(struct sdtrace *tracer, const struct sdtrace_probe *probe);

/* The text as it was added. */
SDTRACE_API const char *sdtrace_probe_text(const struct sdtrace_probe *probe);

/* A pointer of the host's, which every later hit of the probe carries. */
SDTRACE_API void sdtrace_probe_set_user(struct sdtrace_probe *probe, void *user);

/* Whether the probe text has a field list, even an empty one. */
SDTRACE_API bool sdtrace_probe_lists_fields(const struct sdtrace_probe *probe);

enum sdtrace_mechanism {
	SDTRACE_SITE_PENDING,	 /* found, but never armed yet */
	SDTRACE_SITE_JUMP,	 /* a jump to a trampoline */
	SDTRACE_SITE_BREAKPOINT, /* a trap to the monitor */
	SDTRACE_SITE_UPROBE,	 /* a kernel uprobe */
	SDTRACE_SITE_RAISED,	 /* from sdtrace_raise(): the semaphore alone */
	SDTRACE_SITE_REFUSED,
};

enum sdtrace_kind {
	SDTRACE_KIND_MARKER,
	SDTRACE_KIND_ENTRY,
	SDTRACE_KIND_RETURN,
	SDTRACE_KIND_INSTRUCTION,
	SDTRACE_KIND_LINE,
};

/*
 * One instruction in one file, however many processes map it. If some of those have kernel uprobes
 * and others have not, it is two sites.
 */
struct sdtrace_site {
	const char *name;     /* what was matched, without globs or file: "python:gc__start" */
	const char *file;     /* as the target names it */
	const char *function; /* NULL if no symbol covers it */
	uint64_t link_address;
	uint64_t file_offset;
	enum sdtrace_mechanism mechanism; /* as it was last armed */
	const char *reason; /* why it is refused, or a breakpoint and not a jump; else NULL */
	size_t field_count;
	enum sdtrace_kind kind;
	/* It only serves pairing: an entry, a tail call, a loop to the entry, a callee's return. */
	bool auxiliary;
	const char *note; /* what figures for this name leave out or include; else NULL */
};

/*
 * The sites found so far; NULL past the last. The list only grows. Sites live as long as the
 * tracer.
 */
SDTRACE_API const struct sdtrace_site *sdtrace_probe_site(const struct sdtrace_probe *probe,
							  size_t index);

/*
 * The parts of a probe text, as they are written. If the text is wrong, this describes what comes
 * before the mistake, and the strings are empty unless the name is whole; sdtrace_add() says why.
 */
struct sdtrace_outline {
	enum sdtrace_kind kind; /* of the sites that it asks for */
	const char *name;	/* up to the fields or the filter: "uprobe:libc:malloc" */
	const char *place;	/* the name without its kind: "libc:malloc" */
	const char *rest;	/* what follows the name: "(size=arg0) if size > 64" */
	bool has_filter;
	bool is_valid; /* the text is well formed, though it may match nothing */
};

/* Takes probe text apart, without a tracer or any file. Fails only for NULL, or with -ENOMEM. */
SDTRACE_API int sdtrace_outline_new(const char *text, struct sdtrace_outline **outline);

/* Frees an outline and its strings. Accepts NULL. */
SDTRACE_API void sdtrace_outline_free(struct sdtrace_outline *outline);

/* ---- Events ---- */

enum sdtrace_event_type {
	SDTRACE_EVENT_HIT = 1,
	SDTRACE_EVENT_LOST,
	SDTRACE_EVENT_FORK,
	SDTRACE_EVENT_EXEC,
	SDTRACE_EVENT_EXIT,
	SDTRACE_EVENT_WARNING,

	/* With SDTRACE_NESTING, about the call that call_id names. */
	SDTRACE_EVENT_ABANDON, /* it is over with no return, as after an exception */
	SDTRACE_EVENT_SUSPEND, /* its thread has gone on outside it, as when a coroutine yields */
	SDTRACE_EVENT_RESUME,  /* it goes on in this thread */

	/* From a table. */
	SDTRACE_EVENT_SPAN,  /* a span has ended, or has another step in a timeline */
	SDTRACE_EVENT_NOTE,  /* its message says what the figures for a site leave out */
	SDTRACE_EVENT_SKIP,  /* its message says why a hit has no usable value; told once */
	SDTRACE_EVENT_LIMIT, /* it has had its max_hits */
};

/* Members that do not apply to the type are zero. Ignore types that you do not know. */
struct sdtrace_event {
	enum sdtrace_event_type type;
	pid_t pid, tid; /* in the host's pid namespace; 0 where unknown */
	uint64_t time;	/* CLOCK_MONOTONIC, in nanoseconds */

	struct sdtrace_probe *probe; /* HIT */
	void *user;
	const struct sdtrace_site *site;
	size_t field_count;

	uint64_t lost;	     /* LOST: hits dropped at this point of the thread's events */
	pid_t child;	     /* FORK */
	int status;	     /* EXIT: the exit status, unless signal is set; -1 if not known */
	int signal;	     /* EXIT: the signal that killed it */
	const char *file;    /* EXEC: the new program */
	const char *message; /* WARNING, NOTE, SKIP */

	size_t frame_count; /* HIT, with SDTRACE_STACKS */
	bool stack_cut;	    /* there may be callers beyond the last frame */

	/* HIT of an entry or a return. The two have the same key, which later calls reuse. */
	uint64_t call_key; /* the stack pointer at the entry; in Go or inlined, a stand-in for it */
	uint64_t duration; /* of a return: nanoseconds since the entry, if has_duration */
	bool has_duration;
	bool tail_call; /* no real return: the function jumped to code that cannot be followed */

	/*
	 * With SDTRACE_NESTING. An entry runs inside the last call of its thread or goroutine that
	 * has begun or resumed, and has not returned, been abandoned or been suspended. The
	 * returns of calls that end together, as after a tail call, come in any order.
	 */
	uint64_t call_id; /* of an entry and its return, never reused; 0 if the entry was unseen */
	uint64_t goroutine; /* its number, for a function of Go's; otherwise 0 */

	/*
	 * Of a return: the nanoseconds for which the tracer stopped the thread, to follow a tail
	 * call. They are left out of its duration.
	 */
	uint64_t stopped;

	struct sdtrace_table
		*table; /* SPAN, NOTE, SKIP, LIMIT; all but LIMIT have a probe and a site */
	const struct sdtrace_span *span; /* SPAN */
};

enum sdtrace_type {
	SDTRACE_TYPE_SIGNED = 1,
	SDTRACE_TYPE_UNSIGNED,
	SDTRACE_TYPE_POINTER, /* unsigned, best shown in hexadecimal */
	SDTRACE_TYPE_FLOAT,
	SDTRACE_TYPE_STRING,
	SDTRACE_TYPE_BYTES,
	SDTRACE_TYPE_STRUCT, /* it has no value but its members; see sdtrace_field_member() */
	SDTRACE_TYPE_ARRAY,  /* likewise, and its members' names are "" */
};

struct sdtrace_field {
	const char *name;
	const char *error; /* why there is no value, or NULL */
	enum sdtrace_type type;
	bool truncated; /* STRING, BYTES: cut at string_size */
	size_t size;	/* of a number in the target, of data without its NUL, or in members */
	union {
		int64_t i64;	  /* SIGNED */
		uint64_t u64;	  /* UNSIGNED, POINTER */
		double f64;	  /* FLOAT */
		const char *data; /* STRING, BYTES: the target's own bytes, and a NUL */
	} value;
	const char *label; /* an enum's name for the value, as lasting as the tracer; or NULL */
};

/*
 * Waits up to timeout_ms (-1: for ever). Returns 1 and lends an event until the next call; 0 once
 * all targets are gone and the rings are drained; -EAGAIN on a timeout; -EINTR after
 * sdtrace_wake().
 */
SDTRACE_API int sdtrace_next(struct sdtrace *tracer, int timeout_ms,
			     const struct sdtrace_event **event);

/*
 * A descriptor for poll() or epoll, owned by the tracer. When it is readable, call sdtrace_next()
 * with a timeout of 0 until that returns no event. A busy target may never let it: to serve other
 * descriptors, take a bounded batch and poll again.
 */
SDTRACE_API int sdtrace_fd(const struct sdtrace *tracer);

/* Makes the current or next sdtrace_next() return -EINTR. Thread-safe and async-signal-safe. */
SDTRACE_API void sdtrace_wake(struct sdtrace *tracer);

/* A hit's field by position or by name, lent with the event; NULL if there is none. */
SDTRACE_API const struct sdtrace_field *sdtrace_event_field(const struct sdtrace_event *event,
							    size_t index);
SDTRACE_API const struct sdtrace_field *sdtrace_event_find(const struct sdtrace_event *event,
							   const char *name);

/* A member of a STRUCT or an ARRAY, lent with it; NULL past the last. Each has its own error. */
SDTRACE_API const struct sdtrace_field *sdtrace_field_member(const struct sdtrace_field *field,
							     size_t index);

/* Shorthands that give "" or 0 for a field that is missing, unavailable or of another kind. */
SDTRACE_API const char *sdtrace_event_string(const struct sdtrace_event *event, size_t index);
SDTRACE_API int64_t sdtrace_event_int(const struct sdtrace_event *event, size_t index);
SDTRACE_API double sdtrace_event_float(const struct sdtrace_event *event, size_t index);

/* ---- Stacks ---- */

/*
 * A place in the code. Equal frames are the same pointer, and live as long as the tracer, so the
 * pointers of a hit's frames make a key for its stack.
 */
struct sdtrace_frame {
	uint64_t address;      /* in the process: the hit's instruction, or a return address */
	const char *file;      /* as the target names it, or "[vdso]"; NULL for generated code */
	uint64_t link_address; /* the same place as nm and addr2line know it; 0 without a file */
};

struct sdtrace_symbol {
	const char *name;   /* demangled; "[signal]" for a signal's frame; NULL where unknown */
	uint64_t offset;    /* of the frame's address in the function; 0 if inlined or unknown */
	const char *source; /* NULL where unknown */
	uint32_t line;
	bool inlined; /* into the frame's next symbol */
};

/* A hit's frames, from the probed instruction outwards; NULL past the last. */
SDTRACE_API const struct sdtrace_frame *sdtrace_event_frame(const struct sdtrace_event *event,
							    size_t index);

/*
 * The functions at a frame: those that were inlined there, innermost first, and then the one that
 * holds them. There is always one at index 0, and NULL past the last. They are looked up at the
 * first call, which may come after the process has gone, and live as long as the tracer.
 */
SDTRACE_API const struct sdtrace_symbol *sdtrace_frame_symbol(const struct sdtrace_frame *frame,
							      size_t index);

/* ---- Tables ---- */

/* A span is a call, or the time from a hit of one probe to a hit of another. */
enum sdtrace_table_kind {
	SDTRACE_TABLE_COUNT,	   /* how many hits */
	SDTRACE_TABLE_HISTOGRAM,   /* the distribution of the value */
	SDTRACE_TABLE_LATENCY,	   /* the distribution of the spans' durations */
	SDTRACE_TABLE_CALLS,	   /* the same with self time, and recursion counted once */
	SDTRACE_TABLE_OUTSTANDING, /* the spans that are open, and the sum of the value */
	SDTRACE_TABLE_LEAKS,	   /* the heap's blocks that are in use; it has its own probes */
	SDTRACE_TABLE_TIMELINE,	   /* no rows, but events that show all hits as nested spans */
};

enum sdtrace_table_flag {
	SDTRACE_TABLE_EVENTS = 1 << 0,	    /* deliver the hits or the ended spans that it keeps */
	SDTRACE_TABLE_NO_ROWS = 1 << 1,	    /* do nothing else with them */
	SDTRACE_TABLE_BY_FUNCTION = 1 << 2, /* frames in one function are one key */
};

#define SDTRACE_ROWS_MAX ((size_t)1000000)
#define SDTRACE_ROW_BYTES_MAX ((size_t)512 << 20)
#define SDTRACE_SPANS_MAX ((size_t)250000)
#define SDTRACE_SPAN_BYTES_MAX ((size_t)256 << 20)
#define SDTRACE_BLOCKS_MAX ((size_t)50000000)

/* A row's key is the name that was hit, the fields that the probe lists, and its stack if any. */
struct sdtrace_table_options {
	size_t size; /* sizeof(struct sdtrace_table_options) */
	enum sdtrace_table_kind kind;
	uint32_t flags;	   /* enum sdtrace_table_flag */
	const char *value; /* a field's name; it is no part of the key */

	/* Names up to a NULL, in place of the listed fields: of either end, or $pid or $tid. */
	const char *const *keys;

	const char *match; /* the field that pairs spans across threads; no part of the key */
	const char *under; /* keep only what happens inside this [FILE:]FUNCTION */

	/*
	 * Keep only spans that take at least these nanoseconds. For LATENCY and CALLS, a stack is
	 * then taken at the end of such a span, and not at each start.
	 */
	uint64_t slower;

	uint64_t sample;     /* keep one hit or span in this many */
	uint64_t max_hits;   /* ignore all that follows this many hits */
	uint32_t depth;	     /* keep only this many levels of nested spans */
	uint32_t max_frames; /* keep only the innermost frames of each stack */
};

/*
 * Declares a table, before or after the start. sdtrace_add_with() then gives it probes, and
 * sdtrace_next() fills it. -EINVAL for an option that does not apply to its kind.
 */
SDTRACE_API int sdtrace_table_new(struct sdtrace *tracer,
				  const struct sdtrace_table_options *options,
				  struct sdtrace_table **table);

/* Removes the table's probes and frees it. sdtrace_free() frees those that are left. Accepts NULL.
 */
SDTRACE_API void sdtrace_table_free(struct sdtrace_table *table);

/* The probes that a table has added for its own needs; NULL past the last. Most match nothing. */
SDTRACE_API struct sdtrace_probe *sdtrace_table_probe(const struct sdtrace_table *table,
						      size_t index);

/* Like sdtrace_probe_check(), for the function that it keeps under and for the allocator of LEAKS.
 */
SDTRACE_API int sdtrace_table_check(const struct sdtrace_table *table);

/* What went into the rows of some period, and what did not. */
struct sdtrace_totals {
	uint64_t start, time; /* of the period, by CLOCK_MONOTONIC */
	size_t row_count;
	uint64_t hits;	    /* of the probes that it was given, their ends, and an allocator */
	uint64_t kept;	    /* hits or spans that went into rows or events */
	uint64_t lost;	    /* by the whole tracer */
	double lost_share;  /* of all that the targets recorded or lost, from 0 to 1 */
	bool is_partial;    /* further hits were not seen, and were not counted either */
	uint64_t skipped;   /* hits with no usable value, or none to match by */
	uint64_t unmatched; /* starts without an end, and ends without a start */
	uint64_t dropped;   /* spans or blocks that were given up at a limit */
	uint64_t overflow;  /* what is counted in overflow rows */
	uint64_t entered;   /* calls of the function that it keeps under */
	const char *disagreement; /* a field that kept an end from every start; or NULL */
};

/* The totals since the table was made. They are lent until the next call. */
SDTRACE_API const struct sdtrace_totals *sdtrace_table_totals(struct sdtrace_table *table);

/* What is kept of a hit, as a row's key or an end of a span. */
struct sdtrace_hit {
	const char *name; /* its site's; in LEAKS, the allocating function's */
	struct sdtrace_probe *probe;
	void *user;
	const struct sdtrace_site *site;
	size_t field_count;
	size_t frame_count;
	bool stack_cut;
};

/* These work as those of an event do. */
SDTRACE_API const struct sdtrace_field *sdtrace_hit_field(const struct sdtrace_hit *hit,
							  size_t index);
SDTRACE_API const struct sdtrace_field *sdtrace_hit_find(const struct sdtrace_hit *hit,
							 const char *name);
SDTRACE_API const struct sdtrace_frame *sdtrace_hit_frame(const struct sdtrace_hit *hit,
							  size_t index);

/* Orders fields as rows are ordered. 0 if they would be one key. */
SDTRACE_API int sdtrace_field_compare(const struct sdtrace_field *a, const struct sdtrace_field *b);

/*
 * Outside a timeline a span has one event, with its duration. A call that CALLS or a table of slow
 * spans keeps may have had no end.
 */
enum sdtrace_span_step {
	SDTRACE_SPAN_ENDED = 1,
	SDTRACE_SPAN_OPENED,	/* or resumed. One of the other steps always closes it */
	SDTRACE_SPAN_UNSEEN,	/* it is over, or the trace is, and its end was not seen */
	SDTRACE_SPAN_TAIL_CALL, /* it left by a tail call that cannot be followed */
	SDTRACE_SPAN_SUSPENDED, /* its coroutine has yielded */
	SDTRACE_SPAN_POINT,	/* its start is a hit that opens and closes nothing */
};

/* The event has the time and the thread of this step. */
struct sdtrace_span {
	enum sdtrace_span_step step;
	uint32_t depth; /* how many spans of the timeline are open around it */
	uint64_t id;	/* the same for all steps of a span, and never reused */
	uint64_t start_time;
	const struct sdtrace_hit *start; /* lent until the event after the one that closes it */
	const struct sdtrace_hit *end;	 /* or NULL */
	uint64_t duration;
	pid_t end_tid; /* the thread of the end, or 0 */
	bool has_duration;
	bool is_resumed;
	bool is_detached;   /* it does not nest, as it has outlasted the span around it */
	bool has_overtaken; /* spans that began after it are still open */
};

/* ---- Snapshots ---- */

/* A table's rows at one moment. It may outlive the table, but must be read before sdtrace_free().
 */
struct sdtrace_snapshot;

enum sdtrace_read_flag {
	/* The next snapshot covers only what follows. Open spans and blocks stay in the table. */
	SDTRACE_READ_RESET = 1 << 0,
};

/* The rows that sdtrace_next() has made so far, in the order of their first hits. */
SDTRACE_API int sdtrace_table_read(struct sdtrace_table *table, uint64_t flags,
				   struct sdtrace_snapshot **snapshot);

/* Accepts NULL. */
SDTRACE_API void sdtrace_snapshot_free(struct sdtrace_snapshot *snapshot);

/* Adds the rows of a later period. -EINVAL unless both are of one table, and it sums over time. */
SDTRACE_API int sdtrace_snapshot_add(struct sdtrace_snapshot *snapshot,
				     const struct sdtrace_snapshot *later);

/* The totals of its period, which live as long as it does. */
SDTRACE_API const struct sdtrace_totals *
sdtrace_snapshot_totals(const struct sdtrace_snapshot *snapshot);

/* Times are in nanoseconds. A figure that a table's kind lacks is 0. */
enum sdtrace_figure {
	SDTRACE_FIGURE_COUNT,
	SDTRACE_FIGURE_SUM, /* of the values, the durations or the blocks' sizes */
	SDTRACE_FIGURE_MIN,
	SDTRACE_FIGURE_MAX,
	SDTRACE_FIGURE_SELF,	   /* CALLS: the time outside other spans of the table */
	SDTRACE_FIGURE_UNFINISHED, /* CALLS: how many had no end, as after an exception */
	SDTRACE_FIGURE_OLDEST,	   /* OUTSTANDING, LEAKS: the greatest age */
	SDTRACE_FIGURE_DOUBTFUL,   /* OUTSTANDING, LEAKS: how many a lost hit may have ended */
};

/* Puts the rows with the largest of that figure first. */
SDTRACE_API void sdtrace_snapshot_sort(struct sdtrace_snapshot *snapshot,
				       enum sdtrace_figure figure);

struct sdtrace_row {
	const struct sdtrace_hit *key;
	const char *end_name; /* of what ended the spans, if that was given as an end; or NULL */
	uint64_t count;
	bool is_overflow; /* it has the name's hits whose keys found no room */
	bool has_floats;
};

/* NULL past the last. A row lives as long as its snapshot. */
SDTRACE_API const struct sdtrace_row *sdtrace_snapshot_row(const struct sdtrace_snapshot *snapshot,
							   size_t index);

/* These two structs are passed by value, and will never grow. */
struct sdtrace_amount {
	double value; /* the nearest one */
	int64_t high; /* unless the row has floats, it is exactly high * 2^64 + low */
	uint64_t low;
};

struct sdtrace_bucket {
	double low, high; /* low <= value < high; powers of two, or 1, 2, 5 for times */
	uint64_t count;
};

/* One figure of a row. */
SDTRACE_API struct sdtrace_amount sdtrace_row_figure(const struct sdtrace_row *row,
						     enum sdtrace_figure figure);

/* By nearest rank, and within 2%. The percentage is from 0 to 100. */
SDTRACE_API struct sdtrace_amount sdtrace_row_percentile(const struct sdtrace_row *row,
							 double percent);

/* The buckets that are not empty, from the lowest. Past the last, the count is 0. */
SDTRACE_API struct sdtrace_bucket sdtrace_row_bucket(const struct sdtrace_row *row, size_t index);

/* The edges of the bucket that a finite value would fall into, with a count of 0. */
SDTRACE_API struct sdtrace_bucket sdtrace_row_bucket_of(const struct sdtrace_row *row,
							double value);

/*
 * CALLS: how many hits by that mechanism lie within the row's SUM or SELF. Times the cost of a hit,
 * it is the probes' own part of that figure.
 */
SDTRACE_API double sdtrace_row_hits_within(const struct sdtrace_row *row,
					   enum sdtrace_figure figure,
					   enum sdtrace_mechanism mechanism);

/* ---- Listing ---- */

/* One site of a marker. */
struct sdtrace_marker {
	const char *file;
	const char *provider;
	const char *name;
	uint64_t link_address; /* after the .stapsdt.base correction */
	uint64_t file_offset;
	uint64_t semaphore;	   /* its link address, or 0 */
	uint64_t semaphore_offset; /* 0 if there is none, or it is not backed by the file */
	int32_t enabled;	   /* the semaphore's live value in a process; otherwise -1 */
	const char *dead;	   /* why the site can never fire, or NULL */
	size_t argument_count;
};

struct sdtrace_argument {
	const char *text;	/* as in the note: "-4@%eax" */
	const char *error;	/* why it cannot be read, or NULL */
	enum sdtrace_type type; /* SIGNED, UNSIGNED or FLOAT */
	size_t size;
};

/* One name of a function. Aliases and versions each have their own. */
struct sdtrace_function {
	const char *file;
	const char *name;      /* demangled; in double quotes, it is a probe's FUNCTION */
	const char *symbol;    /* as in the file, without its version */
	const char *version;   /* or NULL */
	uint64_t link_address; /* for an IFUNC, this and the next two are its resolver's */
	uint64_t file_offset;  /* 0 in a separate debug file */
	uint64_t size;	       /* 0 if the symbol does not say */
	bool is_default_version;
	bool exported;
	bool is_ifunc;	 /* the implementation is chosen at run time */
	bool is_inlined; /* it has only inlined copies, and so no address; never for a wildcard */
};

/* A parameter or a result of a function, or a member of one. */
struct sdtrace_variable {
	const char *name; /* as a probe writes it: "client", "client->fd", "retval" */
	const char *type;
	const char *error;	/* why a probe at the entry or the return cannot read it; or NULL */
	size_t size;		/* in bytes; 0 if it is not known */
	size_t member_count;	/* of the struct that it is or points to; they are listed next */
	size_t members_omitted; /* those beyond the first 128 */
	bool is_result;
	bool is_member;
};

struct sdtrace_location {
	const char *function; /* NULL where unknown */
	const char *source;   /* NULL where unknown */
	uint32_t line;
};

/* An empty listing; its end, with all that it has handed out; and why its last call failed. */
SDTRACE_API int sdtrace_file_new(struct sdtrace_file **file);
SDTRACE_API void sdtrace_file_free(struct sdtrace_file *file);
SDTRACE_API const char *sdtrace_file_error(const struct sdtrace_file *file);

enum sdtrace_listing {
	SDTRACE_LIST_MARKERS,
	SDTRACE_LIST_FUNCTIONS, /* downloads debug files if DEBUGINFOD_URLS is set */
};

/* What later opens list; at first, markers. */
SDTRACE_API int sdtrace_file_select(struct sdtrace_file *file, enum sdtrace_listing listing);

/* Like sdtrace_add_debug_dir(), for later opens. */
SDTRACE_API int sdtrace_file_add_debug_dir(struct sdtrace_file *file, const char *path);

/*
 * Lists an ELF file of any architecture, or every file that a process maps, in place of what the
 * handle held. `pattern` is the name part of a probe text, or a glob for a provider or a marker
 * name alone; for functions it is [FILE:]FUNCTION. NULL lists all. A file that is not ELF fails
 * with -ENOEXEC.
 */
SDTRACE_API int sdtrace_file_open(struct sdtrace_file *file, const char *path, const char *pattern);
SDTRACE_API int sdtrace_file_open_process(struct sdtrace_file *file, pid_t pid,
					  const char *pattern);

/* These return NULL past the last. What they return lives until the handle's next open. */
SDTRACE_API const struct sdtrace_marker *sdtrace_file_marker(const struct sdtrace_file *file,
							     size_t index);
SDTRACE_API const struct sdtrace_argument *sdtrace_file_argument(struct sdtrace_file *file,
								 size_t marker_index, size_t index);
SDTRACE_API const struct sdtrace_function *sdtrace_file_function(const struct sdtrace_file *file,
								 size_t index);

/* A function's declaration, from DWARF, which can be slow; or NULL. Lent until the next call. */
SDTRACE_API const char *sdtrace_file_signature(struct sdtrace_file *file, size_t function_index);

/*
 * What a probe can name at a function, from DWARF: its parameters and then its results. NULL past
 * the last. Lent until the next call that is about another function.
 */
SDTRACE_API const struct sdtrace_variable *
sdtrace_file_variable(struct sdtrace_file *file, size_t function_index, size_t index);

/* What the last open had to skip, such as a mapped file that cannot be read. */
SDTRACE_API const char *sdtrace_file_warning(const struct sdtrace_file *file, size_t index);

/*
 * Where a marker or a function is. `with_line` also reads DWARF, which can be slow. Lent until the
 * next call.
 */
SDTRACE_API const struct sdtrace_location *sdtrace_file_locate(struct sdtrace_file *file,
							       size_t index, bool with_line);

#ifdef __cplusplus
}
#endif

#endif
