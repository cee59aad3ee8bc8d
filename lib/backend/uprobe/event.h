/*
 * How a site becomes a perf event.
 *
 * A uprobe is a breakpoint that the kernel keeps at an offset in a file, and writes into each
 * traced process that maps the file. It gives samples only through perf_event_open(), and there are
 * two sources of such events.
 *
 * On tracefs, a line in uprobe_events names the file, the offset and the fetch arguments: the
 * registers and the memory to copy at a hit. Lines with one name make one tracepoint, which is
 * opened by the id in its format file. The kernel takes tens of milliseconds to close one, so up to
 * a thousand sites share it, and the first argument is the site's id. Threads and children inherit
 * the event, and no other process gets the breakpoint.
 *
 * On perf, the uprobe PMU takes the file and the offset in the event's attributes, and needs no
 * tracefs. Each event has one site, and a sample has only registers and a piece of the stack. Such
 * an event cannot be inherited, so it is opened for every process, and the reader sifts the hits.
 *
 * A marker's semaphore is given as ref_ctr_offset, its offset in the file: in parentheses after the
 * uprobe's offset on tracefs, and in the upper bits of `config` on perf. The kernel then raises it
 * wherever it writes the breakpoint, and lowers it again however the tracer ends. It keeps one
 * ref_ctr_offset for each instruction, and rejects a uprobe that brings another. A semaphore that
 * the kernel cannot find by an offset is left to the monitor; see assist.h.
 */
#pragma once

#include "backend/uprobe/definitions.h"
#include "backend/uprobe/rings.h"
#include "backend/uprobe/uprobe_set.h"
#include "base/cursor.h"
#include "ir/interpreter.h"

/* The kinds of fetch arguments. All sites of a tracefs event have the same number of each. */
enum slot_kind {
	SLOT_8,
	SLOT_4,
	SLOT_2,
	SLOT_1,
	SLOT_CHUNK,
	SLOT_COMM, /* the thread's name; this and the next are strings */
	SLOT_WITNESS,
	SLOT_KINDS,
};

struct slot_counts {
	uint8_t of[SLOT_KINDS];
};

/* What perf_event_open() is given: one uprobe on `perf`, and many on `tracefs`. */
struct event {
	uint32_t serial; /* from 1; a trial and the sideband event have 0 */
	struct perf_event_attr attributes;
	enum ring_kind ring_kind;
	VEC(struct uprobe *) uprobes;
	bool is_defined;

	/* perf_fds.c sets the next three members. */
	VEC(struct perf_fd *) fds; /* those that are open */
	bool is_open;
	bool overlaps; /* a thread may have it twice: inherited, and opened */

	/* The event's source sets the remaining members. */
	char path[40];		  /* on perf */
	struct slot_counts slots; /* on tracefs */
	uint32_t pc_offset;	  /* on tracefs, where the raw sample has the pc */
};

#define SNAPSHOT_MAX_PIECES 64

/* What the kernel saved at a hit. */
struct snapshot {
	const struct uprobe *uprobe;
	uint64_t pc;
	uint64_t registers[64]; /* by sample bit */
	const struct perf_record *sample;
	uint32_t comm_place; /* on tracefs, the length and the position of that string; or 0 */
	char comm[COMM_SIZE];
	size_t piece_count;
	struct piece {
		uint64_t runtime_address;
		const uint8_t *bytes;
		size_t size;
	} pieces[SNAPSHOT_MAX_PIECES + 1]; /* one more for the stack */
};

/* tracefs or the uprobe PMU, once it is open. Each embeds this in a struct of its own. */
struct event_source {
	const struct event_source_ops *ops;
	struct uprobe_set *uprobes;
	uint8_t ref_ctr_bits;		/* how wide a ref_ctr_offset may be */
	struct definitions definitions; /* without a descriptor on perf */
};

struct event_source_ops {
	enum sdtrace_backend kind;
	bool is_inherited; /* if not, events are open for every process, and hits are sifted */
	bool shares_events;
	bool has_uprobe_per_cpu;

	/* Fails, and names the way out, if the source cannot be used here. */
	int (*open)(struct uprobe_set *uprobes, struct event_source **out, struct error *err);
	void (*close)(struct event_source *source);

	/* Works out how to get the fields, and marks those out of reach. False without memory. */
	bool (*prepare)(struct event_source *source, struct uprobe *uprobe);

	/* Whether the uprobe can join an event that is not defined yet; if so, makes room in it. */
	bool (*admit)(struct event *event, const struct uprobe *uprobe);

	/* Sets the event's attributes. It may refuse and drop some of the uprobes. */
	int (*define)(struct event_source *source, struct event *event, struct error *err);
	void (*undefine)(struct event_source *source, const struct event *event);

	bool (*read)(const struct event_source *source, const struct event *event,
		     const struct perf_record *sample, struct snapshot *out);
};

/* ---- What the samples of both sources can hold ---- */

/* Why neither source has this register or this value of the thread, or NULL. */
const char *sample_cannot_hold(const struct ir_node *node);

/* Says why a source cannot serve a node, whose operands it can; or gives NULL. */
typedef const char *obstacle_finder(void *context, const struct site_program *program, ir_ref ref);

/*
 * Asks about each operation of the plan's captures, and makes those with an obstacle fail with that
 * reason and a pointer to the jump backend. False if memory ran out.
 */
bool sample_give_up_values(struct plan *plan, obstacle_finder *find, void *context);

/* Says in the note of the site what has been given up. False if memory ran out. */
bool sample_note_given_up(struct session_state *state, const struct uprobe *uprobe);

/* Adds the stack to the site's plan, as far as a sample can hold it. */
void sample_plan_stack(const struct settings *settings, struct site_spec *spec);

void sample_register(struct perf_event_attr *attributes, uint16_t dwarf_number);

/* Asks for what the plan needs for unwinding, if anything. */
void sample_stack(struct perf_event_attr *attributes, const struct stack_plan *plan);

/* Adds to the snapshot what the event has asked for. The cursor is at the registers. */
bool sample_read(const struct event *event, struct cursor *cursor, struct snapshot *out);
