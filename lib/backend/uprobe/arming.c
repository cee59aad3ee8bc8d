#include "backend/uprobe/arming.h"

static const struct uprobe_probe *probe_of(const struct arming *arming,
					   const struct probe_events *probe)
{
	return &arming->uprobes->probes.items[probe - arming->probes.items];
}

static bool is_wanted(const struct arming *arming, const struct probe_events *probe)
{
	return probe_is_wanted(arming->uprobes, probe_of(arming, probe));
}

/* Records may still name an event after it is closed, so the list keeps it to the end. */
static struct event *event_new(struct arming *arming)
{
	struct event *event = calloc(1, sizeof(*event));

	if (!event || !vec_push(&arming->events, event)) {
		free(event);
		return NULL;
	}
	event->serial = (uint32_t)arming->events.count;
	return event;
}

static void retire(struct arming *arming, struct event *event)
{
	perf_fds_close(arming->fds, event);
	if (event->is_defined)
		arming->source->ops->undefine(arming->source, event);
	event->is_defined = false;
}

/*
 * At one instruction the kernel fires the newest uprobe first. So uprobes are given to it in
 * reverse: the probes, and the sites of each.
 */
static int compare_backwards(const void *a, const void *b)
{
	const struct uprobe *left = *(struct uprobe *const *)a, *right = *(struct uprobe *const *)b;

	if (left->fd != right->fd)
		return COMPARE(left->fd, right->fd);
	if (left->file_offset != right->file_offset)
		return COMPARE(left->file_offset, right->file_offset);

	int order = flow_compare(&right->spec->flow, &left->spec->flow);

	return order ? order : COMPARE(right->id, left->id);
}

/* Each event takes the kernel tens of milliseconds to close, so they are as few as can be. */
static bool group(struct arming *arming, struct probe_events *probe, struct uprobe *const *uprobes,
		  size_t count)
{
	const struct event_source_ops *source = arming->source->ops;
	size_t first = probe->events.count, at = first;

	for (size_t i = 0; i < count; i++) {
		/* A second uprobe at one place must not join an event that opens earlier. */
		if (!source->shares_events)
			at = probe->events.count;
		else if (i > 0 && uprobes[i]->file_offset != uprobes[i - 1]->file_offset)
			at = first;
		while (at < probe->events.count &&
		       !source->admit(probe->events.items[at], uprobes[i]))
			at++;
		if (at == probe->events.count) {
			struct event *event = event_new(arming);

			if (!event || !vec_push(&probe->events, event))
				return false;
			source->admit(event, uprobes[i]);
		}
		if (!vec_push(&probe->events.items[at]->uprobes, uprobes[i]))
			return false;
		uprobes[i]->is_in_event = true;
	}
	return true;
}

/* One bad uprobe fails its whole event. Halving finds it, and the others go on in new events. */
static int split(struct arming *arming, struct probe_events *probe, struct event *event, int code,
		 struct error *err)
{
	struct uprobe **uprobes = event->uprobes.items;
	size_t count = event->uprobes.count, half = count / 2;

	retire(arming, event);
	event->uprobes.count = 0;
	if (count == 1)
		uprobe_reject(arming->uprobes, uprobes[0], code);
	else if (!group(arming, probe, uprobes, half) ||
		 !group(arming, probe, uprobes + half, count - half))
		return fail_memory(err);
	return 0;
}

static int open_event(struct arming *arming, struct probe_events *probe, struct event *event,
		      struct error *err)
{
	/* An entry may have been refused with its loop, in an event that was opened earlier. */
	if (!event->is_defined)
		vec_keep(uprobe, &event->uprobes, !uprobe_is_refused(*uprobe));
	if (event->uprobes.count == 0)
		return 0;

	int result =
		event->is_defined ? 0 : arming->source->ops->define(arming->source, event, err);

	event->is_defined = true;
	if (result < 0 || event->uprobes.count == 0) {
		retire(arming, event);
		return result;
	}
	result = perf_fds_open(arming->fds, event, NULL, err);
	if (result < 0)
		return uprobe_is_to_blame(-result) ? split(arming, probe, event, -result, err)
						   : result;
	vec_each(uprobe, &event->uprobes)
		uprobe_note_armed(arming->uprobes, *uprobe);
	return 0;
}

/*
 * Each pass opens the probes in reverse. But inlined calls begin and end in an order of their own,
 * whatever their probes, so a uprobe that has to fire before one of an earlier probe waits for a
 * later pass.
 */
static bool plan_passes(struct arming *arming, uint32_t *count)
{
	AUTO_VEC VEC(struct uprobe *) all = {0};
	bool has_copy = false;

	vec_each(probe, &arming->probes)
		if (is_wanted(arming, probe) && !vec_copy(&all, &probe->fresh))
			return false;
	vec_sort(&all, compare_backwards);
	*count = 1;
	for (size_t i = 0; i < all.count; i++) {
		struct uprobe *uprobe = all.items[i], *last = all.items[i ? i - 1 : 0];
		bool is_beside =
			i && last->fd == uprobe->fd && last->file_offset == uprobe->file_offset;

		has_copy = (is_beside && has_copy) || uprobe->spec->flow.copy;
		uprobe->pass = is_beside ? last->pass : 0;
		if (is_beside && has_copy && uprobe->listed->probe->id > last->listed->probe->id)
			uprobe->pass++;
		*count = MAX(*count, uprobe->pass + 1);
	}
	return true;
}

static int open_probe(struct arming *arming, struct probe_events *probe, uint32_t pass,
		      struct error *err)
{
	AUTO_VEC VEC(struct uprobe *) due = {0};

	if (!vec_copy(&due, &probe->fresh))
		return fail_memory(err);
	vec_keep(uprobe, &due, (*uprobe)->pass == pass);
	vec_keep(uprobe, &probe->fresh, (*uprobe)->pass != pass);
	vec_sort(&due, compare_backwards);

	int result = group(arming, probe, due.items, due.count) ? 0 : fail_memory(err);

	/* By index, since a split adds events. */
	for (size_t i = 0; result == 0 && i < probe->events.count; i++) {
		struct event *event = probe->events.items[i];

		if (!event->is_open && event->uprobes.count)
			result = open_event(arming, probe, event, err);
	}
	return result;
}

static void close_unwanted(struct arming *arming)
{
	uint64_t now = monotonic_ns();

	vec_each(probe, &arming->probes)
		for (size_t i = 0; !is_wanted(arming, probe) && i < probe->events.count; i++)
			perf_fds_silence(probe->events.items[i], now);
	vec_each(probe, &arming->probes) {
		vec_each(event, &probe->events) {
			if (probe_of(arming, probe)->public->state == PROBE_REMOVED)
				retire(arming, *event);
			else if (!is_wanted(arming, probe))
				perf_fds_close(arming->fds, *event);
		}
	}
}

static bool has_stale_uprobe(const struct event *event)
{
	vec_each(uprobe, &event->uprobes)
		if (uprobe_is_stale(*uprobe))
			return true;
	return false;
}

/* An open event cannot lose a single uprobe, so it is closed, and the others get new events. */
static bool drop_stale(struct arming *arming, struct probe_events *probe)
{
	vec_each(event, &probe->events) {
		if (!has_stale_uprobe(*event))
			continue;
		retire(arming, *event);
		if (!vec_copy(&probe->fresh, &(*event)->uprobes))
			return false;
		vec_each(uprobe, &(*event)->uprobes)
			(*uprobe)->is_in_event = false;
		(*event)->uprobes.count = 0;
	}
	return true;
}

static size_t count_retired_files(const struct arming *arming)
{
	return arming->uprobes->stale_files + arming->uprobes->released_files;
}

bool arming_has_stale_uprobes(const struct arming *arming)
{
	return arming->stale_files != count_retired_files(arming);
}

/* Each probe's `fresh` becomes those of its uprobes that wait for an event. */
static bool gather_fresh(struct arming *arming)
{
	const struct uprobe_set *set = arming->uprobes;

	while (arming->probes.count < set->probes.count)
		if (!vec_push(&arming->probes, (struct probe_events){0}))
			return false;
	for (; arming->uprobes_taken < set->all.count; arming->uprobes_taken++) {
		struct uprobe *uprobe = set->all.items[arming->uprobes_taken];

		if (!vec_push(&arming->probes.items[uprobe->site->probe->id].fresh, uprobe))
			return false;
	}
	vec_each(probe, &arming->probes)
		vec_keep(uprobe, &probe->fresh, uprobe_is_live(*uprobe));
	return true;
}

int arming_update(struct arming *arming, struct error *err)
{
	uint32_t passes = 0;
	int result = 0;

	vec_each(probe, &arming->probes)
		if (arming_has_stale_uprobes(arming) && !drop_stale(arming, probe))
			result = fail_memory(err);
	arming->stale_files = count_retired_files(arming);
	if (!gather_fresh(arming))
		result = fail_memory(err);
	close_unwanted(arming);
	if (result == 0 && !plan_passes(arming, &passes))
		result = fail_memory(err);
	for (uint32_t pass = 0; pass < passes; pass++)
		for (size_t i = arming->probes.count; result == 0 && i-- > 0;)
			if (is_wanted(arming, &arming->probes.items[i]))
				result = open_probe(arming, &arming->probes.items[i], pass, err);
	return result;
}

int arming_extend(struct arming *arming, const struct pids *roots, struct error *err)
{
	int result = 0;

	vec_each(event, &arming->events)
		if (result == 0 && (*event)->is_open)
			result = perf_fds_open(arming->fds, *event, roots, err);
	return result;
}

void arming_stop(struct arming *arming)
{
	vec_each(event, &arming->events)
		retire(arming, *event);
}

void arming_free(struct arming *arming)
{
	vec_each(event, &arming->events) {
		vec_free(&(*event)->uprobes);
		vec_free(&(*event)->fds);
		free(*event);
	}
	vec_each(probe, &arming->probes) {
		vec_free(&probe->fresh);
		vec_free(&probe->events);
	}
	vec_free(&arming->events);
	vec_free(&arming->probes);
}
