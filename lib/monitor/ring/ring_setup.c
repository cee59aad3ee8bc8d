#include "monitor/ring/ring_setup.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "monitor/ptrace/stop_world.h"
#include "monitor/ring/beacon.h"
#include "monitor/ring/ring_growth.h"
#include "monitor/ring/ring_index.h"
#include "monitor/ring/ring_mapping.h"
#include "monitor/ring/ring_writers.h"

#define RINGS_NAME "sdtrace-rings"
#define REPEAT_INTERVAL NS_PER_SECOND

/* This takes over the descriptor. */
static int create(struct address_space *space, int fd, struct error *err)
{
	struct geometry geometry = geometry_for(space->monitor->settings.ring_size);
	struct rings *rings = &space->rings;
	int result = region_create(&rings->region, fd, &geometry, err);

	if (result == 0 && !regions_add(&space->monitor->regions, &rings->region)) {
		region_unmap(&rings->region);
		result = fail_memory(err);
	}
	if (result < 0) {
		close(fd);
		return result;
	}
	rings->fd = fd;
	pool_init(&rings->pool, &rings->region, fd);
	rings->region.header->wait_for_room = space->monitor->settings.lossless;

	return 0;
}

static void enter_threads(struct address_space *space)
{
	vec_each(thread, &space->threads)
		rings_update_thread(*thread);
}

static int add_link(struct rings *rings, struct injection *injection, struct error *err)
{
	int64_t result = rings->link ? (int64_t)rings->link : ring_mapping_add_link(injection, err);

	if (result < 0)
		return (int)result;
	rings->link = (uint64_t)result;
	return 0;
}

static bool link_to(const struct address_space *space, uint64_t header)
{
	uint64_t words[2];

	words[LINK_HEADER / 8] = header;
	words[LINK_STRING_SIZE / 8] = space->monitor->settings.string_size;
	return address_space_write(space, space->rings.link, words, sizeof(words));
}

static int map_in_target(struct address_space *space, struct injection *injection, int fd,
			 struct error *err)
{
	struct rings *rings = &space->rings;
	struct batch first;

	if (!pool_allocate(&rings->pool, REGION_HEADER_OFFSET, sizeof(struct region_header)) ||
	    !ring_growth_reserve_first(rings, &first))
		return fail(err, ENOMEM, "there is no memory for rings");
	if (!rings->link &&
	    rings->pool.end - REGION_HEADER_OFFSET + LINK_SIZE > address_space_allowance(space))
		return fail(err, ENOMEM, "the process is near the limit of its address space");

	int result = add_link(rings, injection, err);

	if (result == 0)
		result = ring_mapping_begin(&rings->mapping, injection, fd, rings->pool.end, err);
	if (result < 0)
		return result;
	pool_add(&rings->pool, &first, rings->mapping.spare_page - first.size);
	if (!ring_index_begin(rings))
		return fail_memory(err);
	if (!link_to(space, rings->mapping.header))
		return fail_errno(err, "cannot write to the process");
	rings->liveness =
		liveness_add(&space->monitor->liveness, rings->fd, REGION_HEADER_OFFSET, err);
	return rings->liveness ? 0 : negative_errno(err->code);
}

static int check_sandbox(struct injection *injection, struct error *err)
{
	static const int64_t later[] = {SYS_munmap};
	int result = inject_check_trampolines(injection, err);

	return result < 0 ? result : inject_check(injection, later, ARRAY_SIZE(later), err);
}

static int share(struct address_space *space, struct injection *injection, struct error *err)
{
	int result = check_sandbox(injection, err);

	if (result == 0 && space->monitor->liveness.count >= ROBUST_LIST_LIMIT)
		result = fail(err, E2BIG, "%d other processes have jumps already",
			      ROBUST_LIST_LIMIT);

	int64_t fd = result < 0 ? result : inject_memfd(injection, RINGS_NAME, err);

	if (fd < 0)
		return (int)fd;

	int own_fd = injection_open_fd(injection, (int)fd);

	result = own_fd < 0 ? fail_errno(err, "cannot open a memfd of the process")
			    : create(space, own_fd, err);
	if (result == 0)
		result = map_in_target(space, injection, (int)fd, err);
	INJECT(injection, NULL, close, (uint64_t)fd);
	return result;
}

static void unmap_in_target(struct address_space *space, struct injection *injection)
{
	struct error err;

	if (ring_mapping_end(&space->rings.mapping, injection, &err) < 0 && err.code != ESRCH)
		host_warn(&space->monitor->host, address_space_pid(space),
			  "the rings stay mapped, empty and inert: %s", err.text);
}

/* ---- The delay ---- */

/* Under a limit on its address space, a process may have no room left by its first hit. */
static bool has_limit(const struct address_space *space)
{
	return address_space_allowance(space) != UINT64_MAX;
}

/* Root in a container lacks CAP_SYS_PTRACE, and so the way to a worker that has changed its ids. */
static bool may_lose_access(void)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
	struct __user_cap_data_struct own[_LINUX_CAPABILITY_U32S_3];

	return syscall(SYS_capget, &header, own) < 0 ||
	       (own[0].permitted & (CAP_TO_MASK(CAP_SETUID) | CAP_TO_MASK(CAP_SETGID)) &&
		!(own[0].effective & CAP_TO_MASK(CAP_SYS_PTRACE)));
}

static void add_beacon(struct address_space *space, struct injection *injection)
{
	struct ring_delay *delay = &space->rings.delay;

	if (delay->beacon || delay->has_tried_beacon)
		return;
	delay->has_tried_beacon = true;
	if (!has_limit(space) && !may_lose_access() && check_sandbox(injection, NULL) == 0)
		delay->beacon = beacon_new(injection);
}

static bool delay_rings(struct address_space *space, struct injection *injection)
{
	struct rings *rings = &space->rings;

	if (!rings->delay.is_allowed || rings->delay.is_on)
		return rings->delay.is_allowed;
	add_beacon(space, injection);
	rings->delay.is_on = rings->delay.beacon && !has_limit(space) &&
			     add_link(rings, injection, NULL) == 0 &&
			     link_to(space, rings->delay.beacon->runtime_address);
	rings->delay.is_allowed = rings->delay.is_on;
	return rings->delay.is_on;
}

/* An attach is kept short, so such a process gets its beacon at its first fork. */
void rings_inherit(struct address_space *parent, struct address_space *child)
{
	struct ring_delay *delay = &parent->rings.delay;

	child->rings.link = parent->rings.link;
	child->rings.delay =
		(struct ring_delay){.beacon = beacon_share(delay->beacon), .is_allowed = true};
	if (delay->beacon || delay->has_tried_beacon || !parent->rings.mapping.header ||
	    parent->threads.count > 1)
		return;
	delay->wants_beacon = true;
	stop_world(parent, WORK_ARM);
}

bool rings_delay_at_birth(struct address_space *child)
{
	return child->rings.link && child->rings.delay.beacon && !child->limits.no_jumps[0] &&
	       delay_rings(child, NULL);
}

bool rings_end_delay(struct address_space *space)
{
	struct ring_delay *delay = &space->rings.delay;

	if (delay->is_on && delay->is_allowed)
		stop_world(space, WORK_ARM);
	delay->is_allowed = false;
	return delay->is_on;
}

void rings_before_call(struct address_space *space, int64_t number)
{
	static const int64_t restricting[] = {SYS_seccomp, SYS_prctl, SYS_mlockall, SYS_setrlimit,
					      SYS_prlimit64};

	for (size_t i = 0; i < ARRAY_SIZE(restricting); i++)
		if (restricting[i] == number)
			rings_end_delay(space);
}

/* ---- Sharing and publishing ---- */

void rings_share(struct address_space *space, struct injection *injection)
{
	struct error err;

	/* Once there are no trampolines, no thread is in the midst of a hit. */
	if (space->rings.starts_over && !space->armed.trampolines.count) {
		unmap_in_target(space, injection);
		rings_close(space);
	}
	if (space->limits.no_jumps[0])
		return;
	if (space->program.at_exec || space->rings.delay.wants_beacon)
		add_beacon(space, injection);
	if (rings_exist(&space->rings) || delay_rings(space, injection))
		return;
	if (share(space, injection, &err) < 0)
		address_space_forbid_jumps(space, err.text);
	enter_threads(space);
}

int rings_publish(struct address_space *space, struct error *err)
{
	struct monitor *monitor = space->monitor;
	struct rings *rings = &space->rings;

	rings->delay.is_on &= rings->delay.is_allowed;
	if (rings->delay.is_on)
		return 0;
	if (!rings_exist(rings)) {
		int fd = memfd_create(RINGS_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
		int result =
			fd < 0 ? fail_errno(err, "cannot make the rings") : create(space, fd, err);

		if (result < 0)
			return result;
		enter_threads(space);
	}
	if (rings->id)
		return 0;

	int copy = fcntl(rings->fd, F_DUPFD_CLOEXEC, 0);

	if (copy < 0)
		return fail_errno(err, "cannot pass on the rings");
	rings->id = ++monitor->regions.last_id;

	struct message message = {
		.type = MESSAGE_REGION,
		.region = {rings->id, rings->region.geometry, address_space_pid(space)}};

	channel_send(&monitor->host.channel, message, NULL, 0, copy);
	host_flush_before_hits(&monitor->host);
	return 0;
}

/* Stopping the world keeps this thread from going on until the rings are small again. */
void rings_on_system_call(struct thread *thread, const struct system_call *call, bool is_exit)
{
	struct rings *rings = &thread->space->rings;

	if (!is_exit || rings->mapping.ranges.count <= 1 || !thread_registers(thread))
		return;
	rings->starts_over = true;
	stop_world(thread->space, WORK_REBUILD);
	/*
	 * The call is repeated only once, since it may fail by itself while other threads make
	 * their rings grow anew.
	 */
	if (call->number != SYS_mlockall || call->result != -ENOMEM ||
	    (rings->repeated_at && monotonic_ns() - rings->repeated_at < REPEAT_INTERVAL))
		return;
	rings->repeated_at = monotonic_ns();
	call_stub_enter(thread_edit_registers(thread), registers_call_address(&thread->registers),
			call);
}

void rings_unshare(struct address_space *space, struct injection *injection)
{
	unmap_in_target(space, injection);
	if (space->rings.link)
		INJECT(injection, NULL, munmap, space->rings.link, LINK_SIZE);
	if (space->rings.delay.beacon)
		INJECT(injection, NULL, munmap, space->rings.delay.beacon->runtime_address,
		       page_size());
	space->rings.link = 0;
}

void rings_close(struct address_space *space)
{
	struct rings *rings = &space->rings;

	if (rings->liveness)
		liveness_remove(&space->monitor->liveness, rings->liveness);
	if (rings->id)
		channel_send(&space->monitor->host.channel,
			     (struct message){.type = MESSAGE_REGION_END, .region.id = rings->id},
			     NULL, 0, -1);
	vec_each(writer, &rings->writers) {
		(*writer)->thread->writer = NULL;
		free(*writer);
		regions_remove_writer(&space->monitor->regions);
	}
	vec_free(&rings->writers);
	ring_index_free(&rings->index);
	ring_mapping_free(&rings->mapping);
	pool_free(&rings->pool);
	regions_remove(&space->monitor->regions, &rings->region);
	region_unmap(&rings->region);
	close_fd(&rings->fd);
	*rings = (struct rings){.fd = -1,
				.link = rings->link,
				.repeated_at = rings->repeated_at,
				.delay = rings->delay};
}
