#include "backend/uprobe/perf_fds.h"

#include <stdio.h>
#include <sys/ioctl.h>

#include "base/shortage.h"

#define FORMAT_LOST (1U << 4) /* PERF_FORMAT_LOST, which older headers lack */

/*
 * Each look at /proc finds only the threads made during the look before, so this many means a
 * runaway.
 */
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

int perf_fds_init(struct perf_fds *fds, struct error *err)
{
	struct perf_event_attr plain = perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	plain.inherit = 1;

	struct perf_event_attr lost = plain, threads = plain, no_swaps = plain;

	lost.read_format = FORMAT_LOST;
	threads.inherit_thread = 1;
	no_swaps.sample_type |= PERF_SAMPLE_READ;
	shortage_watch();
	fds->has_lost_counts = kernel_accepts(lost);
	fds->has_thread_inheritance = kernel_accepts(threads);
	fds->can_forbid_swaps = kernel_accepts(no_swaps);

	int code = shortage_seen();

	return code ? perf_explain(code, "a trial event", err) : 0;
}

static bool is_system_wide(const struct perf_fds *fds)
{
	return fds->session->all_processes || !fds->source->is_inherited;
}

/* Takes over `fd`. */
static int keep(struct perf_fds *fds, struct event *event, struct perf_ring *ring, int fd,
		struct error *err)
{
	AUTO_CLOSE int owned = fd;
	AUTO_FREE struct perf_fd *perf_fd = calloc(1, sizeof(*perf_fd));

	if (!perf_fd || !vec_reserve(&event->fds, 1) || !vec_reserve(&fds->opened, 1))
		return fail_memory(err);
	if (ioctl(fd, PERF_EVENT_IOC_ID, &perf_fd->id) < 0 ||
	    (ring && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0))
		return fail_errno(err, "cannot connect an event to its ring");
	if (!map_put(&fds->by_id, perf_fd->id, perf_fd))
		return fail_memory(err);
	*perf_fd = (struct perf_fd){take_fd(&owned), perf_fd->id, event, ring, 0, UINT64_MAX};
	if (event->ring_kind == RING_OF_HITS)
		perf_fd->since = UINT64_MAX;
	fds->opened.items[fds->opened.count++] = perf_fd;
	event->fds.items[event->fds.count++] = take_pointer(perf_fd);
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
static int open_for(struct perf_fds *fds, struct event *event, pid_t tid, struct error *err)
{
	struct perf_event_attr attributes = event->attributes;

	if (cancel_is_requested(&fds->session->cancel))
		return cancel_check(&fds->session->cancel, err);
	attributes.inherit = tid > 0;
	attributes.inherit_thread =
		tid > 0 && !fds->session->settings.follow && fds->has_thread_inheritance;
	attributes.read_format = fds->has_lost_counts ? FORMAT_LOST : 0;
	vec_each(ring, &fds->rings->all) {
		if (ring->kind != event->ring_kind)
			continue;

		int fd = perf_open(&attributes, tid, ring->cpu);

		if (fd == -ESRCH)
			return 0;

		int result = fd < 0 ? explain(-fd, tid, err) : keep(fds, event, ring, fd, err);

		if (result < 0)
			return result;
	}
	return 0;
}

int perf_fds_anchor(struct perf_fds *fds, pid_t tid)
{
	struct perf_event_attr idle = perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	if (fds->can_forbid_swaps || is_system_wide(fds))
		return -ESRCH;

	AUTO_CLOSE int fd = perf_open(&idle, tid, -1);

	if (fd >= 0 && !map_put_index(&fds->anchored, (uint64_t)tid, monotonic_ns()))
		return -ENOMEM;
	return take_fd(&fd);
}

static int anchor(struct perf_fds *fds, struct event *sideband, pid_t tid, struct error *err)
{
	int fd = perf_fds_anchor(fds, tid);

	if (fd < 0)
		return fd == -ESRCH ? 0 : explain(-fd, tid, err);
	return keep(fds, sideband, NULL, fd, err);
}

void perf_fds_check_fork(struct perf_fds *fds, const struct perf_record *fork)
{
	size_t since;

	if (fds->can_forbid_swaps || is_system_wide(fds) || fds->warned_of_swaps ||
	    (map_get_index(&fds->anchored, (uint64_t)fork->tid, &since) && since < fork->time))
		return;
	fds->session->state.incomplete = fds->warned_of_swaps = true;
	session_warn(
		&fds->session->state, fork->pid,
		"hits may be missing in process %d and its children: this kernel, unlike Linux "
		"6.12, can take their uprobes away when one of them exits; use the jump backend",
		fork->pid);
}

static bool note_overlap(struct perf_fds *fds, struct event *event)
{
	if (!event->overlaps)
		event->overlaps = vec_push(&fds->overlapping, event);
	return event->overlaps;
}

/* A thread that a later look finds may have inherited the event, and then has it twice. */
static int open_for_threads(struct perf_fds *fds, struct event *event, const struct pids *roots,
			    struct error *err)
{
	AUTO_MAP struct map done = {0};
	AUTO_VEC struct pids tids = {0};

	for (size_t look = 0; look < MOST_LOOKS; look++) {
		int result = process_tracker_list_threads(fds->tracker, roots, &tids, err);

		vec_keep(tid, &tids, !map_get(&done, (uint64_t)*tid));
		vec_each(tid, &tids) {
			if (result < 0 || map_get(&done, (uint64_t)*tid))
				continue;
			result = (look == 0 || note_overlap(fds, event)) &&
						 map_put(&done, (uint64_t)*tid, event)
					 ? open_for(fds, event, *tid, err)
					 : fail_memory(err);
			if (result == 0 && event->ring_kind == RING_OF_SIDEBAND)
				result = anchor(fds, event, *tid, err);
		}
		if (result == 0 && look < PATIENT_LOOKS)
			result = clone_race_wait_out(&fds->clone_race, &tids, err);
		if (result < 0 || tids.count == 0)
			return result;
	}
	fds->session->state.incomplete = true;
	session_warn(&fds->session->state, 0,
		     "threads are being made faster than they can be found, so some may not be "
		     "traced; the jump backend stops them first");
	return 0;
}

/* Stacks and migrations need the sideband records of any process that may have a hit. */
static bool is_for_everybody(const struct perf_fds *fds, const struct event *event)
{
	const struct session *session = fds->session;

	if (event->ring_kind == RING_OF_HITS)
		return is_system_wide(fds);
	return session->all_processes &&
	       (session->settings.mappings || fds->source->has_uprobe_per_cpu);
}

int perf_fds_open(struct perf_fds *fds, struct event *event, const struct pids *roots,
		  struct error *err)
{
	bool for_everybody = is_for_everybody(fds, event);

	if (event->is_open && for_everybody)
		return 0;
	if (event->is_open && !note_overlap(fds, event))
		return fail_memory(err);

	int result = for_everybody ? open_for(fds, event, -1, err)
				   : open_for_threads(fds, event, roots, err);

	event->is_open |= result == 0;
	return result;
}

void perf_fds_begin(struct perf_fds *fds)
{
	uint64_t now = monotonic_ns();

	vec_each(perf_fd, &fds->opened)
		(*perf_fd)->since = MIN((*perf_fd)->since, now);
	fds->opened.count = 0;
}

static void silence(struct perf_fd *perf_fd, uint64_t time)
{
	if (perf_fd->until == UINT64_MAX)
		ioctl(perf_fd->fd, PERF_EVENT_IOC_DISABLE, 0);
	perf_fd->until = MIN(perf_fd->until, time);
}

void perf_fds_silence(struct event *event, uint64_t time)
{
	vec_each(perf_fd, &event->fds)
		silence(*perf_fd, time);
}

void perf_fds_silence_all(struct perf_fds *fds)
{
	uint64_t now = monotonic_ns();
	struct perf_fd *perf_fd;

	map_each(perf_fd, &fds->by_id)
		silence(perf_fd, now);
}

static uint64_t lost_by(const struct perf_fds *fds, const struct perf_fd *perf_fd)
{
	struct {
		uint64_t hits, lost;
	} counts;

	return fds->has_lost_counts && read(perf_fd->fd, &counts, sizeof(counts)) == sizeof(counts)
		       ? counts.lost
		       : 0;
}

static void drop(struct perf_fds *fds, struct perf_fd *perf_fd)
{
	map_remove(&fds->by_id, perf_fd->id);
	free(perf_fd);
}

void perf_fds_close(struct perf_fds *fds, struct event *event)
{
	perf_fds_silence(event, monotonic_ns());
	vec_keep(perf_fd, &fds->opened, (*perf_fd)->event != event);
	vec_each(each, &event->fds) {
		struct perf_fd *perf_fd = *each;

		if (perf_fd->ring)
			perf_fd->ring->lost_by_closed += lost_by(fds, perf_fd);
		close_fd(&perf_fd->fd);
		if (!vec_push(&fds->closed, perf_fd)) {
			fds->session->state.incomplete = true;
			drop(fds, perf_fd);
		}
	}
	event->fds.count = 0;
	event->is_open = false;
}

void perf_fds_undo(struct perf_fds *fds)
{
	/* In reverse order, so that each descriptor is the last of its event. */
	while (fds->opened.count) {
		struct perf_fd *perf_fd = fds->opened.items[--fds->opened.count];

		perf_fd->event->is_open = --perf_fd->event->fds.count > 0;
		close_fd(&perf_fd->fd);
		drop(fds, perf_fd);
	}
}

static uint64_t choice_key(const struct perf_fds *fds, pid_t tid, const struct event *event,
			   const struct perf_ring *ring)
{
	uint64_t place =
		event->serial * fds->rings->all.count + (size_t)(ring - fds->rings->all.items);

	return (uint64_t)tid << 40 | place;
}

/*
 * All descriptors that a thread has for an event on one CPU fire at each hit, so only one of them
 * is chosen to count.
 */
static bool is_chosen(struct perf_fds *fds, const struct perf_fd *perf_fd,
		      const struct perf_record *record)
{
	uint64_t key = choice_key(fds, record->tid, perf_fd->event, perf_fd->ring);
	size_t id;

	if (map_get_index(&fds->chosen, key, &id) && id != perf_fd->id) {
		const struct perf_fd *chosen = map_get(&fds->by_id, id);

		if (chosen && record->time < chosen->until) {
			fds->has_dropped_copies |= perf_fd->event->ring_kind == RING_OF_HITS;
			return false;
		}
	}
	fds->session->state.incomplete |= !map_put_index(&fds->chosen, key, perf_fd->id);
	return true;
}

const struct event *perf_fds_event_of(struct perf_fds *fds, const struct perf_record *record)
{
	const struct perf_fd *perf_fd = map_get(&fds->by_id, record->id);

	if (!perf_fd || record->time < perf_fd->since || record->time >= perf_fd->until)
		return NULL;
	return !perf_fd->event->overlaps || is_chosen(fds, perf_fd, record) ? perf_fd->event : NULL;
}

static void forget_choices(struct perf_fds *fds, pid_t tid, const struct event *event)
{
	for (size_t i = 0; i < fds->rings->all.count; i++)
		map_remove(&fds->chosen, choice_key(fds, tid, event, &fds->rings->all.items[i]));
}

void perf_fds_forget_thread(struct perf_fds *fds, pid_t tid)
{
	map_remove(&fds->anchored, (uint64_t)tid);
	clone_race_forget_thread(&fds->clone_race, tid);
	if (fds->chosen.count == 0)
		return;
	vec_each(event, &fds->overlapping)
		forget_choices(fds, tid, *event);
}

void perf_fds_expire(struct perf_fds *fds, uint64_t time)
{
	size_t kept = 0;

	vec_each(perf_fd, &fds->closed) {
		if ((*perf_fd)->until > time)
			fds->closed.items[kept++] = *perf_fd;
		else
			drop(fds, *perf_fd);
	}
	fds->closed.count = kept;
}

uint64_t perf_fds_count_lost(const struct perf_fds *fds, const struct perf_ring *ring)
{
	uint64_t total = ring->lost_by_closed;
	const struct perf_fd *perf_fd;

	map_each(perf_fd, &fds->by_id)
		if (perf_fd->ring == ring && perf_fd->fd >= 0)
			total += lost_by(fds, perf_fd);
	return total;
}

void perf_fds_free(struct perf_fds *fds)
{
	struct perf_fd *perf_fd;

	map_each(perf_fd, &fds->by_id)
		close_fd(&perf_fd->fd);
	map_free_values(&fds->by_id);
	map_free(&fds->chosen);
	map_free(&fds->anchored);
	clone_race_free(&fds->clone_race);
	vec_free(&fds->opened);
	vec_free(&fds->closed);
	vec_free(&fds->overlapping);
}
