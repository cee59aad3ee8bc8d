#include "backend/uprobe/arming.h"

#include <sys/mman.h>

#include "arch/uprobe.h"
#include "backend/uprobe/perf_fds.h"
#include "backend/uprobe/uprobes.h"
#include "base/memory_file.h"

bool probe_is_wanted(const struct kernel *kernel, const struct kernel_probe *probe)
{
	return probe->public->state == PROBE_ENABLED && !kernel->session->paused;
}

void event_release(struct event *event)
{
	vec_free(&event->uprobes);
	vec_free(&event->taps);
	free(event);
}

/* Records may still name it after it is gone, so the kernel's list keeps it to the end. */
static struct event *event_new(struct kernel *kernel)
{
	struct event *event = calloc(1, sizeof(*event));

	if (!event || !vec_push(&kernel->events, event)) {
		free(event);
		return NULL;
	}
	event->serial = (uint32_t)kernel->events.count;
	return event;
}

static void retire(struct kernel *kernel, struct event *event)
{
	taps_close(kernel, event);
	if (event->is_defined)
		kernel->interface->undefine(kernel, event);
	event->is_defined = false;
}

/*
 * At one instruction the kernel fires the uprobe first that it was given last. So all go to it
 * backwards: the probes, and the sites of each.
 */
static int compare_backwards(const void *a, const void *b)
{
	const struct uprobe *left = *(struct uprobe *const *)a, *right = *(struct uprobe *const *)b;

	if (left->fd != right->fd)
		return COMPARE(left->fd, right->fd);
	if (left->file_offset != right->file_offset)
		return COMPARE(left->file_offset, right->file_offset);

	int order = flow_compare(&right->known->site.flow, &left->known->site.flow);

	return order ? order : COMPARE(right->id, left->id);
}

/* Each event takes the kernel tens of milliseconds to close, so they are as few as can be. */
static bool group(struct kernel *kernel, struct kernel_probe *probe, struct uprobe *const *uprobes,
		  size_t count)
{
	const struct interface *interface = kernel->interface;
	size_t first = probe->events.count, at = first;

	for (size_t i = 0; i < count; i++) {
		/* One at the same place as the last must not go to an event that opens earlier. */
		if (!interface->shares_events)
			at = probe->events.count;
		else if (i > 0 && uprobes[i]->file_offset != uprobes[i - 1]->file_offset)
			at = first;
		while (at < probe->events.count &&
		       !interface->admit(probe->events.items[at], uprobes[i]))
			at++;
		if (at == probe->events.count) {
			struct event *event = event_new(kernel);

			if (!event || !vec_push(&probe->events, event))
				return false;
			interface->admit(event, uprobes[i]);
		}
		if (!vec_push(&probe->events.items[at]->uprobes, uprobes[i]))
			return false;
	}
	return true;
}

/* One bad uprobe fails its whole event. Halving finds it, and the others go on in new events. */
static int split(struct kernel *kernel, struct kernel_probe *probe, struct event *event, int code,
		 struct error *err)
{
	struct uprobe **uprobes = event->uprobes.items;
	size_t count = event->uprobes.count, half = count / 2;

	retire(kernel, event);
	event->uprobes.count = 0;
	if (count == 1)
		uprobe_refuse(kernel, uprobes[0], code);
	else if (!group(kernel, probe, uprobes, half) ||
		 !group(kernel, probe, uprobes + half, count - half))
		return fail_memory(err);
	return 0;
}

static int open_event(struct kernel *kernel, struct kernel_probe *probe, struct event *event,
		      struct error *err)
{
	int result = event->is_defined ? 0 : kernel->interface->define(kernel, event, err);

	event->is_defined = true;
	if (result < 0 || event->uprobes.count == 0) {
		retire(kernel, event);
		return result;
	}
	result = taps_open(kernel, event, NULL, err);
	if (result < 0)
		return uprobe_is_to_blame(-result) ? split(kernel, probe, event, -result, err)
						   : result;
	vec_each(uprobe, &event->uprobes)
		session_set_site(&kernel->session->state, (*uprobe)->id,
				 probe->public->raise_only ? SDTRACE_SITE_RAISED
							   : SDTRACE_SITE_UPROBE,
				 NULL);
	return 0;
}

/*
 * A pass opens the probes backwards. Inlined calls begin and end in an order of their own, whatever
 * their probes, so a uprobe that has to fire before one of an earlier probe waits for a later pass.
 */
static bool plan_passes(struct kernel *kernel, uint32_t *count)
{
	AUTO_VEC VEC(struct uprobe *) all = {0};
	bool has_copy = false;

	vec_each(probe, &kernel->probes)
		if (probe_is_wanted(kernel, probe) && !vec_copy(&all, &probe->fresh))
			return false;
	vec_sort(&all, compare_backwards);
	*count = 1;
	for (size_t i = 0; i < all.count; i++) {
		struct uprobe *uprobe = all.items[i], *last = all.items[i ? i - 1 : 0];
		bool is_beside =
			i && last->fd == uprobe->fd && last->file_offset == uprobe->file_offset;

		has_copy = (is_beside && has_copy) || uprobe->known->site.flow.copy;
		uprobe->pass = is_beside ? last->pass : 0;
		if (is_beside && has_copy && uprobe->known->probe->id > last->known->probe->id)
			uprobe->pass++;
		*count = MAX(*count, uprobe->pass + 1);
	}
	return true;
}

static int open_probe(struct kernel *kernel, struct kernel_probe *probe, uint32_t pass,
		      struct error *err)
{
	AUTO_VEC VEC(struct uprobe *) due = {0};

	if (!vec_copy(&due, &probe->fresh))
		return fail_memory(err);
	vec_keep(uprobe, &due, (*uprobe)->pass == pass);
	vec_keep(uprobe, &probe->fresh, (*uprobe)->pass != pass);
	vec_sort(&due, compare_backwards);

	int result = group(kernel, probe, due.items, due.count) ? 0 : fail_memory(err);

	/* By index, since a split adds events. */
	for (size_t i = 0; result == 0 && i < probe->events.count; i++) {
		struct event *event = probe->events.items[i];

		if (!event->is_open && event->uprobes.count)
			result = open_event(kernel, probe, event, err);
	}
	return result;
}

static void close_unwanted(struct kernel *kernel)
{
	uint64_t now = monotonic_ns();

	vec_each(probe, &kernel->probes)
		for (size_t i = 0; !probe_is_wanted(kernel, probe) && i < probe->events.count; i++)
			taps_silence(probe->events.items[i], now);
	vec_each(probe, &kernel->probes) {
		vec_each(event, &probe->events) {
			if (probe->public->state == PROBE_REMOVED)
				retire(kernel, *event);
			else if (!probe_is_wanted(kernel, probe))
				taps_close(kernel, *event);
		}
	}
}

static bool has_stale_uprobe(const struct event *event)
{
	vec_each(uprobe, &event->uprobes)
		if ((*uprobe)->file->is_stale)
			return true;
	return false;
}

/* An open event cannot lose one uprobe, so the rest of it starts afresh. */
static bool drop_stale(struct kernel *kernel, struct kernel_probe *probe)
{
	vec_each(event, &probe->events) {
		if (!has_stale_uprobe(*event))
			continue;
		retire(kernel, *event);
		if (!vec_copy(&probe->fresh, &(*event)->uprobes))
			return false;
		(*event)->uprobes.count = 0;
	}
	vec_keep(uprobe, &probe->fresh, !(*uprobe)->file->is_stale);
	return true;
}

int arming_update(struct kernel *kernel, struct error *err)
{
	uint32_t passes = 0;
	int result = 0;

	vec_each(probe, &kernel->probes)
		if (kernel->has_stale_uprobes && !drop_stale(kernel, probe))
			result = fail_memory(err);
	kernel->has_stale_uprobes = false;
	close_unwanted(kernel);
	if (result == 0 && !plan_passes(kernel, &passes))
		result = fail_memory(err);
	for (uint32_t pass = 0; pass < passes; pass++)
		for (size_t i = kernel->probes.count; result == 0 && i-- > 0;)
			if (probe_is_wanted(kernel, &kernel->probes.items[i]))
				result = open_probe(kernel, &kernel->probes.items[i], pass, err);
	return result;
}

int arming_extend(struct kernel *kernel, const struct pids *roots, struct error *err)
{
	int result = 0;

	vec_each(event, &kernel->events)
		if (result == 0 && (*event)->is_open)
			result = taps_open(kernel, *event, roots, err);
	return result;
}

void arming_stop(struct kernel *kernel)
{
	uint64_t now = monotonic_ns();

	vec_each(event, &kernel->events)
		taps_silence(*event, now);
	taps_silence(&kernel->news, now);
	vec_each(event, &kernel->events)
		retire(kernel, *event);
	taps_close(kernel, &kernel->news);
}

/* ---- Trying ---- */

static int try_uprobe(struct kernel *kernel, struct uprobe *uprobe, struct error *err)
{
	struct event *event = event_new(kernel);

	if (!event || !vec_push(&event->uprobes, uprobe))
		return fail_memory(err);
	kernel->interface->admit(event, uprobe);

	int result = kernel->interface->define(kernel, event, err);
	int fd = result < 0 || !event->uprobes.count ? -EINVAL
						     : perf_open(&event->attributes, 0, -1);

	if (result == 0 && fd < 0)
		result = perf_explain(-fd, "a trial uprobe", err);
	close_fd(&fd);
	kernel->interface->undefine(kernel, event);
	event->uprobes.count = 0;
	return result;
}

int arming_try(struct kernel *kernel, bool long_nop, struct error *err)
{
	size_t size;
	const uint8_t *code = uprobe_trial_code(long_nop, &size);
	AUTO_CLOSE int fd = memory_file("sdtrace-trial", code, size);

	if (fd == -EFBIG)
		return fail(err, EFBIG, "cannot make a file for a trial uprobe; raise ulimit -f");
	if (fd < 0)
		return fail_system(err, -fd, "cannot make a file for a trial uprobe");

	void *page = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (page == MAP_FAILED)
		return fail_errno(err, "cannot map a file for a trial uprobe");

	int result = try_uprobe(kernel, &(struct uprobe){.fd = fd}, err);

	munmap(page, size);
	return result;
}
