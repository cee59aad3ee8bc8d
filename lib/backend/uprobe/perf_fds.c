#include "backend/uprobe/perf_fds.h"

#include <stdio.h>
#include <sys/ioctl.h>

#include "backend/uprobe/clone_race.h"
#include "backend/uprobe/moves.h"
#include "backend/uprobe/process_tracker.h"
#include "base/shortage.h"

#define FORMAT_LOST (1U << 4) /* PERF_FORMAT_LOST, which older headers lack */

/* Each look finds only threads made during the one before, so this many is a runaway. */
#define MOST_LOOKS 64

/* Later looks do not wait for clones, since a wait gives the next look yet more threads to find. */
#define PATIENT_LOOKS 3

static bool kernel_accepts(struct perf_event_attr attributes)
{
	KEEP_SHORTAGE;

	attributes.disabled = 1;

	AUTO_CLOSE int fd = perf_open(&attributes, 0, -1);

	return fd >= 0;
}

int taps_init(struct kernel *kernel, struct error *err)
{
	struct perf_event_attr plain = perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	plain.inherit = 1;

	struct perf_event_attr lost = plain, threads = plain, pinning = plain;

	lost.read_format = FORMAT_LOST;
	threads.inherit_thread = 1;
	pinning.sample_type |= PERF_SAMPLE_READ;
	shortage_watch();
	kernel->has_lost_counts = kernel_accepts(lost);
	kernel->has_thread_inheritance = kernel_accepts(threads);
	kernel->can_pin_contexts = kernel_accepts(pinning);

	kernel->news = (struct event){.attributes = plain, .ring_kind = RING_OF_NEWS};
	kernel->news.attributes.task = kernel->news.attributes.comm = 1;
	kernel->news.attributes.comm_exec = 1;
	kernel->news.attributes.mmap = kernel->news.attributes.mmap2 = 1;
	/*
	 * To switch between two tasks with the same inherited events, the kernel swaps their sets.
	 * The first to exit then takes the other's uprobes with it. This flag forbids the swap.
	 */
	if (kernel->interface->is_inherited && kernel->can_pin_contexts)
		kernel->news.attributes.sample_type |= PERF_SAMPLE_READ;
	if (kernel->interface->has_uprobe_per_cpu)
		moves_watch(&kernel->news.attributes);

	int code = shortage_seen();

	return code ? perf_explain(code, "a trial event", err) : 0;
}

/* Takes over `fd`. */
static int keep_tap(struct kernel *kernel, struct event *event, struct perf_ring *ring, int fd,
		    struct error *err)
{
	AUTO_CLOSE int owned = fd;
	AUTO_FREE struct tap *tap = calloc(1, sizeof(*tap));

	if (!tap || !vec_reserve(&event->taps, 1) || !vec_reserve(&kernel->new_taps, 1))
		return fail_memory(err);
	if (ioctl(fd, PERF_EVENT_IOC_ID, &tap->id) < 0 ||
	    (ring && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0))
		return fail_errno(err, "cannot connect an event to its ring");
	if (!map_put(&kernel->taps, tap->id, tap))
		return fail_memory(err);
	*tap = (struct tap){take_fd(&owned), tap->id, event, ring, 0, UINT64_MAX};
	if (event->ring_kind == RING_OF_HITS)
		tap->since = UINT64_MAX;
	kernel->new_taps.items[kernel->new_taps.count++] = tap;
	event->taps.items[event->taps.count++] = take_pointer(tap);
	return 0;
}

static int explain(int code, pid_t tid, struct error *err)
{
	char what[64] = "an event for every process";

	if (tid > 0)
		snprintf(what, sizeof(what), "an event for thread %d", tid);
	return perf_explain(code, what, err);
}

/* A thread that has gone is no failure. */
static int open_for(struct kernel *kernel, struct event *event, pid_t tid, struct error *err)
{
	struct perf_event_attr attributes = event->attributes;

	attributes.inherit = tid > 0;
	attributes.inherit_thread =
		tid > 0 && !kernel->session->settings.follow && kernel->has_thread_inheritance;
	attributes.read_format = kernel->has_lost_counts ? FORMAT_LOST : 0;
	vec_each(ring, &kernel->rings.all) {
		if (ring->kind != event->ring_kind)
			continue;

		int fd = perf_open(&attributes, tid, ring->cpu);

		if (fd == -ESRCH)
			return 0;

		int result =
			fd < 0 ? explain(-fd, tid, err) : keep_tap(kernel, event, ring, fd, err);

		if (result < 0)
			return result;
	}
	return 0;
}

int taps_anchor(struct kernel *kernel, pid_t tid)
{
	struct perf_event_attr idle = perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	if (kernel->can_pin_contexts || kernel_is_system_wide(kernel))
		return -ESRCH;

	AUTO_CLOSE int fd = perf_open(&idle, tid, -1);

	if (fd >= 0 && !map_put_index(&kernel->anchored, (uint64_t)tid, monotonic_ns()))
		return -ENOMEM;
	return take_fd(&fd);
}

static int anchor(struct kernel *kernel, pid_t tid, struct error *err)
{
	int fd = taps_anchor(kernel, tid);

	if (fd < 0)
		return fd == -ESRCH ? 0 : explain(-fd, tid, err);
	return keep_tap(kernel, &kernel->news, NULL, fd, err);
}

void taps_check_fork(struct kernel *kernel, const struct perf_record *fork)
{
	size_t since;

	if (kernel->can_pin_contexts || kernel_is_system_wide(kernel) || kernel->warned_of_swaps ||
	    (map_get_index(&kernel->anchored, (uint64_t)fork->tid, &since) && since < fork->time))
		return;
	kernel->session->state.incomplete = kernel->warned_of_swaps = true;
	session_warn(
		&kernel->session->state, fork->pid,
		"hits may be missing in process %d and its children: this kernel, unlike Linux "
		"6.12, can take their uprobes away when one of them exits; use the jump backend",
		fork->pid);
}

/*
 * A thread that appears meanwhile may or may not have inherited the event, and nothing tells which.
 * So it gets it again, and taps_event_of() drops the copies.
 */
static int open_for_threads(struct kernel *kernel, struct event *event, const struct pids *roots,
			    struct error *err)
{
	AUTO_MAP struct map done = {0};
	AUTO_VEC struct pids tids = {0};

	for (size_t look = 0; look < MOST_LOOKS; look++) {
		int result = family_list_threads(kernel, roots, &tids, err);

		vec_keep(tid, &tids, !map_get(&done, (uint64_t)*tid));
		vec_each(tid, &tids) {
			if (result < 0 || map_get(&done, (uint64_t)*tid))
				continue;
			event->overlaps |= look > 0;
			result = map_put(&done, (uint64_t)*tid, event)
					 ? open_for(kernel, event, *tid, err)
					 : fail_memory(err);
			if (result == 0 && event == &kernel->news)
				result = anchor(kernel, *tid, err);
		}
		if (result == 0 && look < PATIENT_LOOKS)
			result = births_await(kernel, &tids, err);
		if (result < 0 || tids.count == 0)
			return result;
	}
	kernel->session->state.incomplete = true;
	session_warn(&kernel->session->state, 0,
		     "threads are being made faster than they can be found, so some may not be "
		     "traced; the jump backend stops them first");
	return 0;
}

/* Stacks and moves need the news of any process that may have a hit. */
static bool is_for_everybody(const struct kernel *kernel, const struct event *event)
{
	const struct session *session = kernel->session;

	if (event->ring_kind == RING_OF_HITS)
		return kernel_is_system_wide(kernel);
	return session->all_processes &&
	       (session->settings.stacks || kernel->interface->has_uprobe_per_cpu);
}

int taps_open(struct kernel *kernel, struct event *event, const struct pids *roots,
	      struct error *err)
{
	bool for_everybody = is_for_everybody(kernel, event);

	if (event->is_open && for_everybody)
		return 0;
	event->overlaps |= event->is_open;

	int result = for_everybody ? open_for(kernel, event, -1, err)
				   : open_for_threads(kernel, event, roots, err);

	event->is_open |= result == 0;
	return result;
}

void taps_begin(struct kernel *kernel)
{
	uint64_t now = monotonic_ns();

	vec_each(tap, &kernel->new_taps)
		(*tap)->since = MIN((*tap)->since, now);
	kernel->new_taps.count = 0;
}

void taps_silence(struct event *event, uint64_t time)
{
	vec_each(tap, &event->taps) {
		if ((*tap)->until == UINT64_MAX)
			ioctl((*tap)->fd, PERF_EVENT_IOC_DISABLE, 0);
		(*tap)->until = MIN((*tap)->until, time);
	}
}

static uint64_t lost_by(const struct kernel *kernel, const struct tap *tap)
{
	struct {
		uint64_t hits, lost;
	} counts;

	return kernel->has_lost_counts && read(tap->fd, &counts, sizeof(counts)) == sizeof(counts)
		       ? counts.lost
		       : 0;
}

static void drop_tap(struct kernel *kernel, struct tap *tap)
{
	map_remove(&kernel->taps, tap->id);
	free(tap);
}

void taps_close(struct kernel *kernel, struct event *event)
{
	taps_silence(event, monotonic_ns());
	vec_keep(tap, &kernel->new_taps, (*tap)->event != event);
	vec_each(each, &event->taps) {
		struct tap *tap = *each;

		if (tap->ring)
			tap->ring->lost_by_closed += lost_by(kernel, tap);
		close_fd(&tap->fd);
		if (!vec_push(&kernel->closed_taps, tap)) {
			kernel->session->state.incomplete = true;
			drop_tap(kernel, tap);
		}
	}
	event->taps.count = 0;
	event->is_open = false;
}

void taps_undo(struct kernel *kernel)
{
	/* Backwards, so that each is the last of its event. */
	while (kernel->new_taps.count) {
		struct tap *tap = kernel->new_taps.items[--kernel->new_taps.count];

		tap->event->is_open = --tap->event->taps.count > 0;
		close_fd(&tap->fd);
		drop_tap(kernel, tap);
	}
}

static uint64_t choice_key(const struct kernel *kernel, pid_t tid, const struct event *event,
			   const struct perf_ring *ring)
{
	uint64_t place =
		event->serial * kernel->rings.all.count + (size_t)(ring - kernel->rings.all.items);

	return (uint64_t)tid << 40 | place;
}

/* Every tap that a thread has on a CPU fires at each hit, so it is enough to keep to one. */
static bool is_chosen(struct kernel *kernel, const struct tap *tap,
		      const struct perf_record *record)
{
	uint64_t key = choice_key(kernel, record->tid, tap->event, tap->ring);
	size_t id;

	if (map_get_index(&kernel->chosen_taps, key, &id) && id != tap->id) {
		const struct tap *chosen = map_get(&kernel->taps, id);

		if (chosen && record->time < chosen->until) {
			kernel->loss_is_a_bound |= tap->event->ring_kind == RING_OF_HITS;
			return false;
		}
	}
	kernel->session->state.incomplete |= !map_put_index(&kernel->chosen_taps, key, tap->id);
	return true;
}

const struct event *taps_event_of(struct kernel *kernel, const struct perf_record *record)
{
	const struct tap *tap = map_get(&kernel->taps, record->id);

	if (!tap || record->time < tap->since || record->time >= tap->until)
		return NULL;
	return !tap->event->overlaps || is_chosen(kernel, tap, record) ? tap->event : NULL;
}

static void forget_choices(struct kernel *kernel, pid_t tid, const struct event *event)
{
	for (size_t i = 0; event->overlaps && i < kernel->rings.all.count; i++)
		map_remove(&kernel->chosen_taps,
			   choice_key(kernel, tid, event, &kernel->rings.all.items[i]));
}

void taps_forget_thread(struct kernel *kernel, pid_t tid)
{
	map_remove(&kernel->anchored, (uint64_t)tid);
	map_remove(&kernel->kept_to_kernel, (uint64_t)tid);
	if (kernel->chosen_taps.count == 0)
		return;
	forget_choices(kernel, tid, &kernel->news);
	vec_each(event, &kernel->events)
		forget_choices(kernel, tid, *event);
}

void taps_expire(struct kernel *kernel, uint64_t time)
{
	size_t kept = 0;

	vec_each(tap, &kernel->closed_taps) {
		if ((*tap)->until > time)
			kernel->closed_taps.items[kept++] = *tap;
		else
			drop_tap(kernel, *tap);
	}
	kernel->closed_taps.count = kept;
}

uint64_t taps_count_lost(const struct kernel *kernel, const struct perf_ring *ring)
{
	uint64_t total = ring->lost_by_closed;
	const struct tap *tap;

	map_each(tap, &kernel->taps)
		if (tap->ring == ring && tap->fd >= 0)
			total += lost_by(kernel, tap);
	return total;
}

void taps_free(struct kernel *kernel)
{
	struct tap *tap;

	map_each(tap, &kernel->taps)
		close_fd(&tap->fd);
	map_free_values(&kernel->taps);
	map_free(&kernel->chosen_taps);
	map_free(&kernel->anchored);
	map_free(&kernel->kept_to_kernel);
	vec_free(&kernel->new_taps);
	vec_free(&kernel->closed_taps);
	vec_free(&kernel->news.taps);
}
