#include "monitor/rings.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "monitor/inject.h"
#include "monitor/thread.h"
#include "process/status.h"
#include "ring/writer.h"

#define RINGS_NAME "sdtrace-rings"

/* ---- Telling targets that the monitor has died ---- */

/* The list's nodes are in each region's private page, where the target cannot reach them. */
void rings_init(struct monitor *monitor)
{
	monitor->regions = (struct robust_list_head){
		.list = {&monitor->regions.list},
		.futex_offset = (long)page_size() + REGION_ALIVE,
	};
	syscall(SYS_set_robust_list, &monitor->regions, sizeof(monitor->regions));
}

static void watch(struct space *space)
{
	struct monitor *monitor = space->monitor;
	struct robust_list *node = region_private_page(&space->rings.region);

	node->next = monitor->regions.list.next;
	store_shared(&monitor->regions.list.next, node);
	store_shared(&space->rings.region.header->alive, (uint32_t)monitor->pid);
	monitor->region_count++;
	space->rings.watched = true;
}

static void unwatch(struct space *space)
{
	struct robust_list *node = region_private_page(&space->rings.region);
	struct robust_list *before = &space->monitor->regions.list;

	store_shared(&space->rings.region.header->alive, 0);
	while (before->next != node)
		before = before->next;
	store_shared(&before->next, node->next);
	space->monitor->region_count--;
	space->rings.watched = false;
}

/* ---- The table of threads ---- */

struct region_thread *rings_entry(const struct thread *thread)
{
	return thread->entry ? &thread->space->rings.region.header->threads[thread->entry - 1]
			     : NULL;
}

static bool can_run(const struct thread *thread)
{
	return !thread->is_worker && thread->state != THREAD_VFORKING &&
	       thread->state != THREAD_AWAY && thread->state != THREAD_EXITING;
}

static void set_key(const struct thread *thread, uint64_t key)
{
	struct region_thread *entry = rings_entry(thread);
	struct ring *ring = entry ? ring_of(&thread->space->rings.region, entry) : NULL;

	if (entry)
		store_shared(&entry->key, key);
	if (ring)
		store_shared(&ring->key, 0);
}

/* A thread pointer only serves as a key while no other thread that can run has the same one. */
static void update_keys(struct space *space, uint64_t thread_pointer)
{
	struct region_header *header = space->rings.region.header;
	size_t running = 0, sharing = 0, last_entry = 0;

	vec_each(thread, &space->threads) {
		if (!can_run(*thread))
			continue;
		running++;
		sharing += (*thread)->thread_pointer == thread_pointer;
		last_entry = (*thread)->entry;
	}
	store_shared(&header->sole_thread, running == 1 ? (uint32_t)last_entry : 0);
	/* With more threads than rings, one could wait for ever. */
	store_shared(&header->wait_for_ring,
		     space->monitor->settings.lossless &&
			     running <= space->rings.region.geometry.ring_count);
	vec_each(thread, &space->threads)
		if ((*thread)->thread_pointer == thread_pointer)
			set_key(*thread, sharing == 1 && can_run(*thread) ? ~thread_pointer : 0);
}

static void add_entry(struct thread *thread)
{
	struct rings *rings = &thread->space->rings;
	struct status status = {.own_tid = thread->tid};
	size_t index = 0;

	while (index < rings->entries.count && rings->entries.items[index])
		index++;
	if (index == REGION_MAX_THREADS)
		return; /* its hits are counted as lost */
	if (index == rings->entries.count && !vec_push(&rings->entries, NULL)) {
		thread->space->monitor->channel.failure = -ENOMEM;
		return;
	}
	if (thread->process->other_namespace)
		status_read(thread->tid, &status, NULL);
	rings->entries.items[index] = thread;
	thread->entry = index + 1;
	*rings_entry(thread) = (struct region_thread){
		.own_tid = status.own_tid,
		.serial = OWNER_FREE + 1 + rings->next_serial++ % (UINT32_MAX - OWNER_FREE),
		.pid = thread->process->pid,
		.tid = thread->tid,
		.muted = thread->process->muted,
	};
	store_shared(&rings->region.header->thread_count, (uint32_t)rings->entries.count);
}

void rings_update_thread(struct thread *thread)
{
	bool stopped = thread->state == THREAD_STOPPED || thread->state == THREAD_PARKED ||
		       thread->state == THREAD_VFORKING;

	if (!thread->space->rings.region.header || thread->state == THREAD_EXITING)
		return;
	if (stopped && thread_registers(thread))
		thread->thread_pointer = capture_sees_thread_pointer()
						 ? registers_thread_pointer(&thread->registers)
						 : 0;
	thread->is_worker |= stopped && thread_is_kernel_worker(thread);
	if (!thread->entry)
		add_entry(thread);
	update_keys(thread->space, thread->thread_pointer);
}

void rings_remove_thread(struct thread *thread)
{
	struct rings *rings = &thread->space->rings;
	struct region_thread *entry = rings_entry(thread);

	if (!entry)
		return;

	struct ring *ring = ring_of(&rings->region, entry);

	set_key(thread, 0);
	if (ring)
		store_shared(&ring->closed, 1);
	*entry = (struct region_thread){0};
	rings->entries.items[thread->entry - 1] = NULL;
	thread->entry = 0;
	update_keys(thread->space, thread->thread_pointer);
}

/* ---- Regions ---- */

static int create(struct space *space, int fd, const struct geometry *geometry, struct error *err)
{
	struct rings *rings = &space->rings;
	int result = region_create(&rings->region, fd, geometry, err);

	if (result < 0) {
		close(fd);
		return result;
	}
	rings->fd = fd;
	rings->region.header->wait_for_room = space->monitor->settings.lossless;
	rings->region.header->reader = space->monitor->reader.tid;
	vec_each(thread, &space->threads)
		rings_update_thread(*thread);
	return 0;
}

static int choose_geometry(struct space *space, struct geometry *geometry, struct error *err)
{
	struct geometry full = geometry_for(space->monitor->settings.ring_size);
	uint64_t allowance = space_allowance(space);

	*geometry = full;
	while (geometry_size(geometry) > allowance)
		if (!geometry_shrink(geometry))
			return fail(err, ENOMEM,
				    "the process is near the limit of its address space");
	if (geometry->ring_size != full.ring_size)
		monitor_warn(space->monitor, space_pid(space),
			     "rings are cut to %zu KiB, to suit the process's limit on its address "
			     "space",
			     (size_t)(geometry->ring_size >> 10));
	return 0;
}

static int map_link(struct space *space, struct injection *injection, struct error *err)
{
	int64_t link = INJECT(injection, err, mmap, 0, page_size(), PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX, 0);

	if (link < 0)
		return (int)link;
	space->rings.link = (uint64_t)link;
	return (int)INJECT(injection, err, madvise, space->rings.link, page_size(),
			   MADV_WIPEONFORK);
}

/* Mapped without access at first, so that mlockall(MCL_FUTURE) does not fill all of it. */
static int map_in_target(struct space *space, struct injection *injection, int fd,
			 struct error *err)
{
	struct rings *rings = &space->rings;
	uint64_t size = geometry_size(&rings->region.geometry);
	struct status status;
	bool locks = status_read(injection->thread->tid, &status, NULL) == 0 && status.locked_bytes;
	int64_t result =
		INJECT(injection, err, mmap, 0, size, locks ? PROT_NONE : PROT_READ | PROT_WRITE,
		       MAP_SHARED, (uint64_t)fd, 0);

	if (result < 0)
		return (int)result;

	uint64_t start = rings->target_address = (uint64_t)result;

	result = INJECT(injection, err, madvise, start, size, MADV_DONTFORK);
	if (result == 0)
		INJECT(injection, NULL, madvise, start, size, MADV_DONTDUMP);
	if (result == 0 && locks)
		result = INJECT(injection, err, munlock, start, size);
	if (result == 0 && locks)
		result = INJECT(injection, err, mprotect, start, size, PROT_READ | PROT_WRITE);
	if (result == 0 && !space_write(space, rings->link, &start, sizeof(start)))
		return fail_errno(err, "cannot write to the process");
	return (int)result;
}

static int share(struct space *space, struct injection *injection, struct error *err)
{
	static const int64_t later[] = {SYS_munmap};
	struct geometry geometry = space->rings.region.geometry; /* a child's captures expect it */
	size_t count;
	const int64_t *calls = resident_system_calls(&count);
	int result = inject_check_every_thread(injection, calls, count, err);

	if (result == 0)
		result = inject_check(injection, later, ARRAY_SIZE(later), err);
	if (result == 0 && space->monitor->region_count >= ROBUST_LIST_LIMIT)
		result = fail(err, E2BIG, "%d other processes have jumps already",
			      ROBUST_LIST_LIMIT);
	if (result == 0 && !geometry.ring_count)
		result = choose_geometry(space, &geometry, err);
	if (result == 0 && !space->rings.link)
		result = map_link(space, injection, err);

	int64_t fd = result < 0 ? result : inject_memfd(injection, RINGS_NAME, err);

	if (fd < 0)
		return (int)fd;

	int own_fd = injection_open_fd(injection, (int)fd);

	result = own_fd < 0 ? fail_errno(err, "cannot open a memfd of the process")
			    : create(space, own_fd, &geometry, err);
	if (result == 0)
		result = map_in_target(space, injection, (int)fd, err);
	INJECT(injection, NULL, close, (uint64_t)fd);
	return result;
}

void rings_fork(struct rings *child, const struct rings *parent)
{
	child->link = parent->link;
	child->region.geometry = parent->region.geometry;
}

void rings_describe(const struct rings *rings, struct capture_request *request)
{
	request->link = rings->link;
	request->region_size = geometry_size(&rings->region.geometry);
}

void rings_share(struct space *space, struct injection *injection)
{
	struct error err;

	if (space->rings.region.header || space->no_jumps[0])
		return;
	if (share(space, injection, &err) == 0)
		watch(space);
	else
		snprintf(space->no_jumps, sizeof(space->no_jumps), "%.*s",
			 (int)sizeof(space->no_jumps) - 1, err.text);
}

int rings_publish(struct space *space, struct error *err)
{
	struct monitor *monitor = space->monitor;
	struct rings *rings = &space->rings;

	if (!rings->region.header) {
		struct geometry geometry = geometry_for(monitor->settings.ring_size);
		int fd = memfd_create(RINGS_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
		int result = fd < 0 ? fail_errno(err, "cannot make the rings")
				    : create(space, fd, &geometry, err);

		if (result < 0)
			return result;
	}
	if (rings->id)
		return 0;
	rings->id = ++monitor->next_region_id;

	struct message message = {.type = MESSAGE_REGION,
				  .region = {rings->id, rings->region.geometry, space_pid(space)}};

	channel_send(&monitor->channel, message, NULL, 0, take_fd(&rings->fd));
	return 0;
}

void rings_unshare(struct space *space, struct injection *injection)
{
	struct rings *rings = &space->rings;
	struct error err;

	if (rings->target_address &&
	    INJECT(injection, &err, munmap, rings->target_address,
		   geometry_size(&rings->region.geometry)) < 0 &&
	    err.code != ESRCH)
		monitor_warn(space->monitor, space_pid(space),
			     "the rings stay mapped, empty and inert: %s", err.text);
	if (rings->link)
		INJECT(injection, NULL, munmap, rings->link, page_size());
	rings->target_address = rings->link = 0;
}

void rings_close(struct space *space)
{
	struct rings *rings = &space->rings;

	if (rings->watched)
		unwatch(space);
	if (rings->id)
		channel_send(&space->monitor->channel,
			     (struct message){.type = MESSAGE_REGION_END, .region.id = rings->id},
			     NULL, 0, -1);
	region_unmap(&rings->region);
	close_fd(&rings->fd);
	vec_free(&rings->entries);
}
