/*
 * What the library and the monitor say to each other. ipc/handshake.h makes sure that they are of
 * one build, so messages are plain structs. The host has one request open at a time, and the
 * monitor answers each with a reply. It sends its other messages whenever they arise.
 */
#pragma once

#include <sys/types.h>

#include "base/vec.h"
#include "ir/site_spec.h"
#include "ir/span_watch.h"
#include "resolve/probe_state.h"
#include "shm/region.h"

/* The monitor finds its end of the socket here, and a pidfd of the host after it. */
#define MONITOR_SOCKET_FD 3
#define MONITOR_HOST_FD 4

/* The keys of placements that have no MESSAGE_FILE. */
#define FILE_KEY_NONE 0
#define FILE_KEY_VDSO 1

/*
 * Under `auto`, the monitor *hands over* a process that it cannot give jumps, so that a kernel
 * backend may take it. Each attach brings new rules for that.
 */
struct handover_rules {
	bool hands_over;      /* the backend is `auto`, which is told each outcome */
	bool may_decline;     /* the kernel can take a process that would get only breakpoints */
	bool offers_children; /* the kernel may have some already, so the host attaches each */
	bool descendants;     /* the attach is for them too */
};

/* What the monitor has done with a process that it was to attach. */
enum attach_outcome {
	ATTACH_TAKEN,	    /* it has jumps */
	ATTACH_BREAKPOINTS, /* it stays with the monitor, but cannot have jumps */
	ATTACH_DECLINED,    /* it cannot have jumps, and has been let go */
	ATTACH_REFUSED,	    /* ptrace is not let in */
	ATTACH_UNTRIED,	    /* it is a child that the host has to offer by itself */
};

struct settings {
	uint64_t ring_size;
	uint64_t string_size;
	uint64_t stack_size; /* 0 leaves it to the backend */
	bool stacks;	     /* some probe wants them */
	bool mappings;	     /* the host keeps their history, for stacks or for sym() */
	bool nesting;
	bool lossless;
	bool follow;
	bool trust_seccomp;
	bool use_counter; /* without it, ticks are nanoseconds of CLOCK_MONOTONIC */
	struct handover_rules handover;
};

/* Each type is noted with its member of `struct message`, its data and its descriptor, if any. */
enum message_type {
	REQUEST_HELLO,	       /* hello; the debug log, if that is on */
	REQUEST_ADD_DEBUG_DIR, /* its path */
	REQUEST_ADD_PROBE,     /* probe; its text; the directory that a relative path starts at */
	REQUEST_SET_PROBE,     /* probe */
	REQUEST_CHECK_PROBE,   /* probe */
	REQUEST_SET_MODE,      /* mode */
	REQUEST_LAUNCH,	       /* target: seize this child, which is about to exec */
	REQUEST_AWAIT_EXEC,
	REQUEST_ATTACH, /* target */
	REQUEST_START,
	REQUEST_STOP,
	REQUEST_SYNC, /* nothing: the reply comes after all that was queued */
	REQUEST_TRY_PTRACE,

	/* For kernel backends. */
	REQUEST_RUN_TO_LOADER_DONE, /* run the commands until their libraries are mapped */
	REQUEST_ASSIST, /* assist; uprobe_events, if there is a group to remove at the end */
	REQUEST_TIDY,	/* as REQUEST_ASSIST, but the monitor keeps its own targets */
	REQUEST_LEAVE,	/* let go of every process, and be ready for more */

	MESSAGE_REPLY,	     /* reply; the error's text */
	MESSAGE_SITES,	     /* sites; a batch of them, as ipc/site_batch.h has it */
	MESSAGE_SITE_STATES, /* states; the reason, a NUL, and the ids of the sites that it is for
			      */
	MESSAGE_REGION,	     /* region; its memfd */
	MESSAGE_REGION_END,  /* region: nothing more will be written */
	MESSAGE_SIDEBAND,    /* sideband; a file's name or a warning */
	MESSAGE_FILE,	     /* file; the name of a mapped file; the file */
	MESSAGE_FILE_END,    /* file: no placement will name it, unless it is sent again */
	MESSAGE_PLACEMENT,   /* placement */
	MESSAGE_TARGETS,     /* targets */
	MESSAGE_OUTCOME,     /* attached; the reason */
	MESSAGE_FAREWELL,    /* reply: the monitor has given up, and has restored the targets */
};

struct message {
	enum message_type type;
	uint32_t size; /* of the data that follows */
	bool has_fd;
	pid_t sender; /* of a request: the host's thread that makes it */
	union {
		struct {
			pid_t host;
			struct settings settings;
		} hello;
		struct {
			uint32_t id; /* ids count up from 0 */
			enum probe_state state;
			bool raise_only;
			bool names_symbols;
			bool stacks, nesting, symbols_only; /* as in `struct probe_wants` */
			bool only_awkward; /* skip the semaphores that the kernel can raise */
			struct span_watch spans;
		} probe;
		struct {
			uint64_t group;
		} assist;
		struct {
			bool jump_backend;
			bool paused;
			bool jumps;
			bool hands_over;
		} mode;
		struct {
			pid_t pid;
			bool descendants;
			struct handover_rules rules;
		} target;
		struct {
			pid_t pid;
			enum attach_outcome outcome;
			bool descendants;
		} attached;
		struct {
			int code;
			pid_t monitor;
		} reply;
		struct {
			uint32_t first_id; /* ids count up from RECORD_FIRST_SITE */
			uint32_t probe;
		} sites;
		struct {
			enum sdtrace_mechanism mechanism;
		} states;
		struct region_info region;
		struct {
			uint64_t key;
			struct timespec mtime; /* when it was mapped */
		} file;
		struct {
			enum sdtrace_event_type type;
			pid_t pid, tid;
			int value; /* the child, a wait status, or the errno of a shortage */
			uint64_t ticks;
			bool is_gap; /* of a warning: it tells of hits that go unseen */
		} sideband;
		struct {
			pid_t pid;
			uint64_t ticks;
			struct code_range range;
			uint64_t key;
			uint64_t load_bias;
		} placement;
		struct {
			bool any;
		} targets;
	};
};
