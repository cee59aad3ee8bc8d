/*
 * An input is a script for a target's threads and for their reader. While the target is honest,
 * every hit is delivered whole and in order, or counted. Once it has forged a record or scribbled
 * on the region, the reader still ends, and hands out nothing that a host could not read.
 */
#include <sys/mman.h>

#include "arch/unwind.h"
#include "base/cursor.h"
#include "consume/merge.h"
#include "fuzz/fuzz.h"
#include "resolve/resolve.h"
#include "runtime/ring_writer.h"
#include "shm/ring_pool.h"

#define PID 100
#define SMALL_RING 4096
#define LARGE_RING 8192
#define SMALL_RINGS 3
#define LARGE_RINGS 2
#define RING_COUNT (SMALL_RINGS + LARGE_RINGS)
#define THREAD_COUNT 4 /* so one can find no ring */
#define STRING_SIZE 40
#define MOST_WORDS 64

/* seeds.py has the same list. */
enum action {
	ACTION_FIRE,
	ACTION_END_THREAD,
	ACTION_READ,
	ACTION_FORGE,
	ACTION_SCRIBBLE_DATA,
	ACTION_SCRIBBLE_CONTROL,
	ACTION_SCRIBBLE_HEADER,
	ACTION_COUNT,
};

/* The first has one site, which the honest hits are of. The last gets a stack. */
static const char *const probe_texts[] = {
	"store:name(serial=arg1, text=str(arg0))",
	"shop:*",
	"shop:sale-done(buf(arg1, i8(arg0)), f32(*arg1)) if str(arg1) ~ \"*a?\" || arg2 > 1.5",
	"uprobe:*",
	"uretprobe:*",
	"store:closed",
};

struct thread {
	pid_t tid;
	uint32_t ring;
};

struct run {
	struct cursor script;
	struct session session;
	struct sdtrace_stats stats;
	struct merge merge;
	struct region region; /* the target's view */
	struct pool pool;
	struct thread threads[THREAD_COUNT];
	uint64_t last_serial[THREAD_COUNT];
	uint32_t threads_made;
	uint64_t fired, delivered, lost;
	bool is_honest;
};

static void poll_nothing(struct session *session, bool thoroughly)
{
	(void)session, (void)thoroughly;
}

static const struct backend no_backend = {.poll = poll_nothing};

static void add_probe(struct session_state *state, uint32_t id)
{
	static struct sites resolved[ARRAY_SIZE(probe_texts)];
	struct sdtrace_probe *probe = calloc(1, sizeof(*probe));

	INVARIANT(probe && vec_push(&state->probes, probe));
	INVARIANT(probe_parse(probe_texts[id], &probe->parsed, NULL) == 0);
	probe->id = id;
	probe->directory_fd = -1;
	if (!resolved[id].count)
		INVARIANT(probe_resolve(probe->parsed, fuzz_sample(), &resolved[id], NULL) == 0);
	vec_each(found, &resolved[id]) {
		struct site_spec site = *found;

		if (id == ARRAY_SIZE(probe_texts) - 1)
			site.plan.stack = (struct stack_plan){256, unwind_machine.register_count,
							      unwind_machine.stack_pointer};
		session_add_site(state, id, "sample", &site);
	}
}

static void make_thread(struct run *run, size_t index)
{
	run->threads[index] = (struct thread){.tid = (pid_t)(PID + ++run->threads_made)};
}

static uint64_t take(struct run *run, size_t size)
{
	return cursor_unsigned(&run->script, size);
}

/* The words of a record: its header, its faults, its serial number and a string that tells both. */
static size_t make_hit(uint64_t *words, uint64_t serial, pid_t tid)
{
	size_t length = serial % (STRING_SIZE + 1), size = 5 * 8 + align_up(length, 8);

	memcpy(words, &(struct record){RECORD_FIRST_SITE, (uint32_t)size, serial}, RECORD_SIZE);
	words[2] = 0;
	words[3] = serial;
	words[4] = length;
	memset(words + 5, 'a' + tid % 26, length);
	return size;
}

static bool append(struct run *run, const struct thread *thread, const void *record, size_t size)
{
	if (!thread->ring)
		return false;

	struct ring_view ring = pool_view(&run->pool, thread->ring);

	return ring_append(&ring, record, size);
}

/* A thread whose ring is full moves on to any that is free. */
static void write_record(struct run *run, struct thread *thread, const void *record, size_t size)
{
	if (append(run, thread, record, size))
		return;
	pool_collect(&run->pool);

	uint32_t next = pool_open(&run->pool, thread->ring ? LARGE_RING : SMALL_RING, false, PID,
				  thread->tid, thread->ring);

	thread->ring = next ? next : thread->ring;
	if (append(run, thread, record, size))
		return;
	if (thread->ring) {
		struct ring_view ring = pool_view(&run->pool, thread->ring);

		ring_count_lost(&ring, 1);
	} else {
		run->region.ledger->lost++;
	}
}

static void fire(struct run *run, struct thread *thread)
{
	for (uint64_t count = take(run, 1) % 128; count > 0; count--) {
		uint64_t words[MOST_WORDS] = {0};
		size_t size = make_hit(words, ++run->fired, thread->tid);

		write_record(run, thread, words, size);
	}
}

/* Well framed, so that it gets as far as the decoder. */
static void forge(struct run *run, struct thread *thread)
{
	uint32_t id =
		(uint32_t)(take(run, 1) % (RECORD_FIRST_SITE + run->session.state.sites.count + 1));
	size_t count = 2 + take(run, 1) % (MOST_WORDS - 1);
	uint64_t words[MOST_WORDS];

	memcpy(words, &(struct record){id, (uint32_t)count * 8, 0}, RECORD_SIZE);
	for (size_t i = 1; i < count; i++)
		words[i] = (uint64_t)cursor_sleb128(&run->script);
	write_record(run, thread, words, count * 8);
}

static void scribble(struct run *run, void *start, size_t size)
{
	size_t at = take(run, 2) % (size / 4);

	((uint32_t *)start)[at] = (uint32_t)take(run, 4);
}

static void check_any_hit(const struct sdtrace_event *event)
{
	INVARIANT(event->site && event->field_count == event->site->field_count);
	INVARIANT(event->frame_count <= SDTRACE_FRAMES_MAX);
	for (size_t i = 0; i < event->field_count; i++) {
		const struct sdtrace_field *field = sdtrace_event_field(event, i);

		INVARIANT(field->name[0] && (!field->error || field->error[0]));
		if (field->type >= SDTRACE_TYPE_STRING)
			INVARIANT(field->size <= STRING_SIZE && !field->value.data[field->size]);
	}
}

static void check_honest_hit(struct run *run, const struct sdtrace_event *event)
{
	uint64_t serial = (uint64_t)sdtrace_event_int(event, 0), words[MOST_WORDS] = {0};

	INVARIANT(event->pid == PID && serial <= run->fired);
	make_hit(words, serial, event->tid);
	INVARIANT(strcmp(sdtrace_event_string(event, 1), (const char *)(words + 5)) == 0);
	for (size_t i = 0; i < THREAD_COUNT; i++) {
		if (run->threads[i].tid != event->tid)
			continue;
		INVARIANT(serial > run->last_serial[i]);
		run->last_serial[i] = serial;
	}
}

/* Takes one event, and begins a round if there is none. False if that is empty too. */
static bool read_one(struct run *run)
{
	const struct sdtrace_event *event = &run->merge.event.public;
	int result = merge_repeat(&run->merge) ? 1 : merge_next(&run->merge);

	if (result == 0) {
		INVARIANT(merge_begin(&run->merge) == 0);
		result = merge_next(&run->merge);
	}
	if (result == 0)
		return false;
	INVARIANT(result == 1 && event->time <= monotonic_ns());
	if (event->type == SDTRACE_EVENT_HIT) {
		run->delivered++;
		check_any_hit(event);
		if (run->is_honest)
			check_honest_hit(run, event);
	} else if (event->type == SDTRACE_EVENT_LOST) {
		INVARIANT(event->lost > 0);
		run->lost += event->lost;
	} else {
		INVARIANT(event->type == SDTRACE_EVENT_WARNING && !run->is_honest);
	}
	return true;
}

static void act(struct run *run)
{
	enum action action = take(run, 1) % ACTION_COUNT;
	size_t index = take(run, 1) % THREAD_COUNT;
	struct thread *thread = &run->threads[index];
	struct ring_view ring = pool_view(&run->pool, thread->ring ? thread->ring : 1);

	run->is_honest &= action < ACTION_FORGE;
	switch (action) {
	case ACTION_FIRE:
		fire(run, thread);
		break;
	case ACTION_END_THREAD:
		if (thread->ring)
			pool_close(&run->pool, thread->ring);
		make_thread(run, index);
		break;
	case ACTION_READ:
		for (uint64_t count = take(run, 1); count > 0 && read_one(run); count--)
			continue;
		break;
	case ACTION_FORGE:
		forge(run, thread);
		break;
	case ACTION_SCRIBBLE_DATA:
		scribble(run, ring.data, ring.size);
		break;
	case ACTION_SCRIBBLE_CONTROL:
		scribble(run, ring.control, sizeof(struct ring));
		break;
	default:
		scribble(run, run->region.ledger, offsetof(struct ledger, entries[RING_COUNT]));
	}
}

/* Nothing writes any more, so the rings hold all that can still come. */
static void drain(struct run *run)
{
	size_t most = 4 * RING_COUNT * LARGE_RING / RECORD_SIZE;

	for (size_t count = 0; read_one(run); count++)
		INVARIANT(count < most);
	if (run->is_honest)
		INVARIANT(run->delivered + run->lost == run->fired &&
			  !run->session.state.incomplete);
}

static void add_rings(struct run *run, uint64_t size, uint32_t count)
{
	struct batch batch;

	INVARIANT(pool_reserve_rings(&run->pool, size, count, &batch));
	pool_add(&run->pool, &batch, 0);
}

/* A scribbled ledger can make the reader take all of the file, so that is only a little larger. */
static void set_up(struct run *run, int fd)
{
	const struct geometry geometry = {LARGE_RING, 0, region_header_end() + 8 * LARGEST_PAGE};
	struct session_state *state = &run->session.state;

	run->session.settings.string_size = STRING_SIZE;
	run->session.backend = &no_backend;
	run->merge.session = &run->session;
	run->merge.stats = &run->stats;
	clock_init(&run->merge.clock, false);
	for (uint32_t id = 0; id < ARRAY_SIZE(probe_texts); id++)
		add_probe(state, id);
	for (size_t i = 0; i < THREAD_COUNT; i++)
		make_thread(run, i);
	INVARIANT(region_create(&run->region, fd, &geometry, NULL) == 0);
	pool_init(&run->pool, &run->region, fd);
	add_rings(run, SMALL_RING, SMALL_RINGS);
	add_rings(run, LARGE_RING, LARGE_RINGS);
	session_add_ring_set(state, &(struct region_info){1, geometry, PID}, fd);
	state->has_targets = true;
	INVARIANT(state->ring_sets.count == 1);
}

bool fuzz_one(const uint8_t *data, size_t size)
{
	struct run run = {.script = cursor_over(data, size, false), .is_honest = true};
	AUTO_CLOSE int fd = memfd_create("rings", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	set_up(&run, fd);
	while (cursor_left(&run.script) && !run.script.failed)
		act(&run);
	drain(&run);
	merge_free(&run.merge);
	session_free(&run.session.state);
	pool_free(&run.pool);
	region_unmap(&run.region);
	return run.delivered > 0;
}
