#include "backend/uprobe/tracefs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "backend/uprobe/fetch_args.h"

/*
 * An event's size is a trade-off: the kernel compares each new site with all the event's others,
 * but takes 50 ms to close each event.
 */
#define SITES_PER_EVENT 1024

#define RELEASE_PATIENCE NS_PER_SECOND

struct tracefs {
	struct event_source source;
	int fd;			   /* the top folder */
	bool has_held_definitions; /* waiting for one to be released was in vain */
};

static struct tracefs *tracefs_of(struct event_source *source)
{
	return container_of(source, struct tracefs, source);
}

static size_t string_size_of(const struct event_source *source)
{
	return source->uprobes->session->settings.string_size;
}

static int open_tracefs(struct uprobe_set *uprobes, struct event_source **out, struct error *err)
{
	int opened = tracefs_open(err);

	if (opened < 0)
		return opened;

	AUTO_CLOSE int fd = opened;
	AUTO_FREE struct tracefs *tracefs = calloc(1, sizeof(*tracefs));
	int result = tracefs ? definitions_open(&tracefs->source.definitions, fd, err)
			     : fail_memory(err);

	if (!tracefs || result < 0)
		return result;
	tracefs->source.ops = &tracefs_source;
	tracefs->source.uprobes = uprobes;
	tracefs->source.ref_ctr_bits = 64;
	tracefs->fd = take_fd(&fd);
	*out = &take_pointer(tracefs)->source;
	return 0;
}

static void close_tracefs(struct event_source *source)
{
	close_fd(&source->definitions.fd);
	close_fd(&tracefs_of(source)->fd);
	free(tracefs_of(source));
}

static bool prepare(struct event_source *source, struct uprobe *uprobe)
{
	return fetch_args_compile(uprobe, string_size_of(source));
}

static struct stack_plan stack_of(const struct uprobe *uprobe)
{
	return uprobe->spec ? uprobe->spec->plan.stack : (struct stack_plan){0};
}

/* The sites of an event need the same arguments. Padding is cheap, except for that of strings. */
static bool admit(struct event *event, const struct uprobe *uprobe)
{
	struct slot_counts slots = fetch_args_slots(uprobe->args);
	size_t total = 0;

	if (event->uprobes.count >= SITES_PER_EVENT)
		return false;
	if (event->uprobes.count && slots.of[SLOT_CHUNK] != event->slots.of[SLOT_CHUNK])
		return false;
	if (event->uprobes.count && stack_of(uprobe).size != stack_of(event->uprobes.items[0]).size)
		return false;
	for (size_t kind = 0; kind < SLOT_KINDS; kind++) {
		slots.of[kind] = MAX(slots.of[kind], event->slots.of[kind]);
		total += slots.of[kind];
	}
	if (total <= FETCH_ARGS_MAX)
		event->slots = slots;
	return total <= FETCH_ARGS_MAX;
}

/* The file goes by its descriptor, so no name from a target reaches the kernel's parser. */
static int add_line(struct event_source *source, const struct event *event,
		    const struct uprobe *uprobe)
{
	char line[DEFINITION_MAX], ref_ctr[32] = "";

	if (uprobe->ref_ctr_offset)
		snprintf(ref_ctr, sizeof(ref_ctr), "(0x%" PRIx64 ")", uprobe->ref_ctr_offset);
	snprintf(line, sizeof(line), "/proc/thread-self/fd/%d:0x%" PRIx64 "%s \\%" PRIu32 ":u32",
		 uprobe->fd, uprobe->file_offset, ref_ctr, uprobe->id);
	if (!fetch_args_print(uprobe, &event->slots, string_size_of(source), line, sizeof(line)))
		return -E2BIG;
	return definitions_add(&source->definitions, event->serial, line);
}

static bool number_after(const char *text, const char *label, uint64_t *out)
{
	const char *at = text ? strstr(text, label) : NULL;

	if (at)
		*out = strtoull(at + strlen(label), NULL, 10);
	return at;
}

static int read_format(struct event_source *source, struct event *event, struct error *err)
{
	AUTO_VEC struct bytes text = {0};
	struct stack_plan stack = stack_of(event->uprobes.items[0]);
	uint64_t id, pc_offset;
	char path[96];

	snprintf(path, sizeof(path), "events/%s/e%" PRIu32 "/format",
		 definitions_group_name(source->definitions.group).text, event->serial);

	AUTO_CLOSE int fd = openat(tracefs_of(source)->fd, path, O_RDONLY | O_CLOEXEC);
	int result = fd < 0 ? negative_errno(errno) : bytes_read_fd(&text, fd);

	if (result < 0)
		return perf_explain(-result, "an event's format in tracefs", err);
	if (!number_after((char *)text.items, "\nID: ", &id) ||
	    !number_after(strstr((char *)text.items, "__probe_ip;"), "offset:", &pc_offset))
		return fail(err, EPROTO, "tracefs's %s is not as expected; use the jump backend",
			    path);
	event->attributes = perf_attributes(PERF_TYPE_TRACEPOINT, id);
	event->attributes.sample_type |= PERF_SAMPLE_RAW;
	sample_stack(&event->attributes, &stack);
	event->pc_offset = (uint32_t)pc_offset;
	return 0;
}

static int define(struct event_source *source, struct event *event, struct error *err)
{
	const struct cancel *cancel = &source->uprobes->session->cancel;

	vec_each(uprobe, &event->uprobes) {
		if (cancel_is_requested(cancel))
			return cancel_check(cancel, err);

		int result = uprobe_is_refused(*uprobe) ? 0 : add_line(source, event, *uprobe);

		if (result < 0 && !uprobe_is_to_blame(-result))
			return fail_system(err, -result, "cannot define an event in tracefs");
		if (result < 0 && uprobe_is_trial(*uprobe))
			return perf_explain(-result, "a trial uprobe", err);
		if (result < 0)
			uprobe_reject(source->uprobes, *uprobe, -result);
	}
	vec_keep(uprobe, &event->uprobes, !uprobe_is_refused(*uprobe));
	return event->uprobes.count ? read_format(source, event, err) : 0;
}

/*
 * A thread that is exiting holds its copy of the event, and the uprobes with it, a moment longer. A
 * forked child of the host may hold it for good; then the monitor or a later start sweeps it.
 */
static void undefine(struct event_source *source, const struct event *event)
{
	uint64_t deadline = monotonic_ns() + RELEASE_PATIENCE;

	while (definitions_remove(&source->definitions, event->serial) == -EBUSY &&
	       !tracefs_of(source)->has_held_definitions) {
		tracefs_of(source)->has_held_definitions = monotonic_ns() > deadline;
		nanosleep(&(struct timespec){0, NS_PER_MS}, NULL);
	}
}

static bool read_comm(struct cursor raw, struct snapshot *out)
{
	cursor_take(&raw, out->comm_place & UINT16_MAX);

	const char *comm = out->comm_place >> 16 ? cursor_string(&raw) : "";

	if (comm && out->comm_place)
		snprintf(out->comm, sizeof(out->comm), "%s", comm);
	return comm;
}

static bool read_sample(const struct event_source *source, const struct event *event,
			const struct perf_record *sample, struct snapshot *out)
{
	struct cursor rest = cursor_over(sample->body, sample->size, HOST_BIG_ENDIAN);
	size_t raw_size = cursor_unsigned(&rest, sizeof(uint32_t));
	const uint8_t *raw = cursor_take(&rest, raw_size);
	struct cursor cursor = cursor_over(raw, raw ? raw_size : 0, HOST_BIG_ENDIAN);

	cursor_take(&cursor, event->pc_offset); /* common fields */
	out->pc = cursor_unsigned(&cursor, sizeof(uint64_t));
	out->uprobe = uprobe_set_find(source->uprobes,
				      (uint32_t)cursor_unsigned(&cursor, sizeof(uint32_t)));

	size_t size = cursor_left(&cursor);

	return !cursor.failed && out->uprobe &&
	       fetch_args_read(&event->slots, string_size_of(source), cursor_take(&cursor, size),
			       size, out) &&
	       read_comm(cursor_over(raw, raw_size, HOST_BIG_ENDIAN), out) &&
	       sample_read(event, &rest, out);
}

const struct event_source_ops tracefs_source = {
	.kind = SDTRACE_BACKEND_TRACEFS,
	.is_inherited = true,
	.shares_events = true,
	.open = open_tracefs,
	.close = close_tracefs,
	.prepare = prepare,
	.admit = admit,
	.define = define,
	.undefine = undefine,
	.read = read_sample,
};
