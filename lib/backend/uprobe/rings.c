#include "backend/uprobe/rings.h"

#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/shortage.h"
#include "shm/region.h"

#define LARGEST_RECORD ((uint64_t)UINT16_MAX + 1)
#define SIDEBAND_RING_SIZE (UINT64_C(256) << 10)
#define SMALLEST_SHRUNK_RING (UINT64_C(64) << 10)
#define DEFAULT_TOTAL (UINT64_C(256) << 20)

/* SAMPLE_BASICS, as they start a sample and as they end any other record. */
struct sample_start {
	uint64_t id;
	int32_t pid, tid;
	uint64_t time;
};

struct record_end {
	int32_t pid, tid;
	uint64_t time;
	uint64_t id;
};

struct perf_event_attr perf_attributes(uint32_t type, uint64_t config)
{
	return (struct perf_event_attr){
		.type = type,
		.size = sizeof(struct perf_event_attr),
		.config = config,
		.sample_period = 1,
		.sample_type = SAMPLE_BASICS,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

int perf_open(const struct perf_event_attr *attributes, pid_t tid, int cpu)
{
	struct perf_event_attr copy = *attributes; /* the kernel may write its own size there */
	int fd = (int)syscall(SYS_perf_event_open, &copy, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? negative_errno(errno) : fd;
}

int perf_explain(int code, const char *what, struct error *err)
{
	AUTO_VEC struct bytes level = {0};
	struct rlimit limit = {0};

	if (code == EMFILE && getrlimit(RLIMIT_NOFILE, &limit) == 0)
		return fail(
			err, code,
			"cannot open %s: out of descriptors, of which a kernel backend takes "
			"several for each CPU; raise the limit of %llu with ulimit -n, or use the "
			"jump backend",
			what, (unsigned long long)limit.rlim_cur);
	if (code == ENOSYS)
		return fail(err, ENOTSUP, "cannot open %s: the kernel needs CONFIG_PERF_EVENTS",
			    what);
	if (code != EACCES && code != EPERM)
		return fail_system(err, code, "cannot open %s", what);

	bool known = bytes_read_file(&level, "/proc/sys/kernel/perf_event_paranoid") == 0;
	long paranoid = known ? strtol((const char *)level.items, NULL, 10) : 0;

	if (paranoid > 2)
		return fail(
			err, EACCES,
			"cannot open %s: kernel.perf_event_paranoid is %ld; run as root, or set "
			"it to 2",
			what, paranoid);
	return fail(
		err, EACCES,
		"cannot open %s: perf_event_open is not permitted; run as root, and outside any "
		"seccomp filter that forbids it",
		what);
}

static int64_t read_clock_offset(void)
{
	static const char name[] = "monotonic";
	AUTO_VEC struct bytes text = {0};
	char *at = bytes_read_file(&text, "/proc/self/timens_offsets") == 0
			   ? strstr((char *)text.items, name)
			   : NULL;

	if (!at)
		return 0;

	int64_t seconds = strtoll(at + strlen(name), &at, 10);

	return seconds * (int64_t)NS_PER_SECOND + strtoll(at, NULL, 10);
}

static bool add_cpus(struct perf_rings *rings, long first, long last)
{
	for (long cpu = first; cpu <= last; cpu++)
		for (enum ring_kind kind = 0; kind < RING_KINDS; kind++)
			if (!vec_push(&rings->all,
				      (struct perf_ring){.fd = -1, .cpu = (int)cpu, .kind = kind}))
				return false;
	return true;
}

/* The list reads like "0-3,8". */
static bool list_cpus(struct perf_rings *rings)
{
	AUTO_VEC struct bytes text = {0};

	if (bytes_read_file(&text, "/sys/devices/system/cpu/online") < 0)
		return add_cpus(rings, 0, sysconf(_SC_NPROCESSORS_CONF) - 1);
	for (char *at = (char *)text.items; *at >= '0' && *at <= '9'; at += *at == ',') {
		long first = strtol(at, &at, 10);

		if (!add_cpus(rings, first, *at == '-' ? strtol(at + 1, &at, 10) : first))
			return false;
	}
	return true;
}

/* A fork does not copy the mapping, so a child may have something else at its address. */
static void close_ring(struct perf_ring *ring)
{
	if (ring->control && ring->mapper == getpid())
		munmap(ring->control, page_size() + ring->size);
	ring->control = NULL;
	close_fd(&ring->fd);
}

/* A ring belongs to an idle event of the host's own, and so outlives every target. */
static int open_ring(struct perf_ring *ring, uint64_t size, struct error *err)
{
	struct perf_event_attr idle = perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	ring->size = MAX(ring->kind == RING_OF_HITS ? size : SIDEBAND_RING_SIZE, page_size());
	idle.disabled = 1;
	idle.watermark = 1;
	idle.wakeup_watermark = ring->kind == RING_OF_HITS ? (uint32_t)(ring->size / 4) : 1;

	int fd = perf_open(&idle, 0, ring->cpu);

	if (fd < 0)
		return perf_explain(-fd, "a ring", err);
	ring->fd = fd;

	void *start =
		mmap(NULL, page_size() + ring->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (start == MAP_FAILED)
		return fail(
			err, ENOMEM,
			"cannot map a ring of %llu KiB for each CPU: out of %s; use a smaller "
			"buffer%s",
			(unsigned long long)size >> 10, errno == EPERM ? "locked memory" : "memory",
			errno == EPERM ? ", or raise ulimit -l or kernel.perf_event_mlock_kb" : "");
	ring->control = start;
	ring->mapper = getpid();
	ring->data = (const uint8_t *)start + page_size();
	return 0;
}

static int open_all(struct perf_rings *rings, uint64_t size, struct error *err)
{
	int result = 0;

	vec_each(ring, &rings->all)
		close_ring(ring);
	vec_each(ring, &rings->all)
		if (result == 0)
			result = open_ring(ring, size, err);
	return result;
}

int perf_rings_open(struct perf_rings *rings, uint64_t size, bool may_shrink, int epoll_fd,
		    struct error *err)
{
	shortage_watch();
	rings->clock_offset = read_clock_offset();

	int result = shortage_check("cannot read the clock's offset", err);

	if (result < 0)
		return result;
	rings->unwrapped = malloc(LARGEST_RECORD);
	if (!rings->unwrapped || !list_cpus(rings) || !vec_reserve(&rings->heap, rings->all.count))
		return fail_memory(err);
	while (may_shrink && size * (rings->all.count / RING_KINDS) > DEFAULT_TOTAL)
		size /= 2;
	while ((result = open_all(rings, size, err)) == -ENOMEM && may_shrink &&
	       size > SMALLEST_SHRUNK_RING)
		size /= 2;
	/* Edge-triggered: a ring reports a hang-up for good once the thread that made it exits. */
	vec_each(ring, &rings->all)
		if (result == 0 &&
		    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, ring->fd,
			      &(struct epoll_event){.events = EPOLLIN | EPOLLET}) < 0)
			result = fail_errno(err, "cannot watch a ring");
	rings->is_open = result == 0;
	return result;
}

void perf_rings_close(struct perf_rings *rings)
{
	vec_each(ring, &rings->all)
		close_ring(ring);
	vec_free(&rings->all);
	vec_free(&rings->heap);
	free(take_pointer(rings->unwrapped));
}

/* ---- Reading ---- */

/* Records are whole words, so a word never wraps. */
static const void *word_at(const struct perf_ring *ring, uint64_t offset)
{
	return ring->data + ((ring->tail + offset) & (ring->size - 1));
}

/* Whether the record at the tail belongs to this round. */
static bool is_due(const struct perf_rings *rings, struct perf_ring *ring)
{
	if (ring->tail == ring->head)
		return false;

	const struct perf_event_header *header = word_at(ring, 0);

	/* A report of loss bears the time of the record after the gap, but belongs before it. */
	if (header->type == PERF_RECORD_LOST) {
		ring->next_time = 0;
		return true;
	}

	uint64_t offset = header->type == PERF_RECORD_SAMPLE
				  ? sizeof(*header) + offsetof(struct sample_start, time)
				  : header->size - sizeof(struct record_end) +
					    offsetof(struct record_end, time);

	ring->next_time = *(const uint64_t *)word_at(ring, offset) + (uint64_t)rings->clock_offset;
	return ring->next_time < rings->until;
}

/* Moves the ring at `at` down the heap to its place. */
static void sink(struct perf_rings *rings, size_t at)
{
	struct perf_ring **heap = rings->heap.items, *moved = heap[at];

	for (size_t child; (child = 2 * at + 1) < rings->heap.count; at = child) {
		child += child + 1 < rings->heap.count &&
			 heap[child + 1]->next_time < heap[child]->next_time;
		if (moved->next_time <= heap[child]->next_time)
			break;
		heap[at] = heap[child];
	}
	heap[at] = moved;
}

static bool is_nearly_full(const struct perf_ring *ring, uint64_t head, uint64_t tail)
{
	return head - tail + LARGEST_RECORD > ring->size;
}

bool perf_ring_is_empty(const struct perf_ring *ring)
{
	return ring->tail == load_shared(&ring->control->data_head);
}

void perf_rings_begin(struct perf_rings *rings)
{
	rings->until = monotonic_ns();
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	rings->heap.count = 0;
	vec_each(ring, &rings->all) {
		ring->head = load_shared(&ring->control->data_head);
		ring->may_have_lost |= is_nearly_full(ring, ring->head, ring->tail);
		if (is_due(rings, ring))
			rings->heap.items[rings->heap.count++] = ring;
	}
	for (size_t i = rings->heap.count / 2; i-- > 0;)
		sink(rings, i);
}

bool perf_rings_peek(struct perf_rings *rings, struct perf_record *out)
{
	if (rings->heap.count == 0)
		return false;

	struct perf_ring *ring = rings->heap.items[0];
	const struct perf_event_header *header = word_at(ring, 0);
	size_t to_end = ring->size - (ring->tail & (ring->size - 1));

	if (unlikely(header->size > to_end)) {
		memcpy(rings->unwrapped, header, to_end);
		memcpy((uint8_t *)rings->unwrapped + to_end, ring->data, header->size - to_end);
		header = (const void *)rings->unwrapped;
	}
	*out = (struct perf_record){
		.ring = ring,
		.type = header->type,
		.misc = header->misc,
		.time = ring->next_time,
		.body = header + 1,
		.size = header->size - sizeof(*header) - sizeof(struct sample_start),
	};
	if (header->type == PERF_RECORD_SAMPLE) {
		const struct sample_start *start = out->body;

		out->id = start->id;
		out->pid = start->pid;
		out->tid = start->tid;
		out->body = start + 1;
	} else {
		const struct record_end *end =
			(const void *)((const uint8_t *)out->body + out->size);

		out->id = end->id;
		out->pid = end->pid;
		out->tid = end->tid;
	}
	return true;
}

void perf_rings_skip(struct perf_rings *rings)
{
	struct perf_ring *ring = rings->heap.items[0];

	ring->tail += ((const struct perf_event_header *)word_at(ring, 0))->size;
	if (!is_due(rings, ring))
		vec_remove_unordered(&rings->heap, 0);
	if (rings->heap.count)
		sink(rings, 0);
}

void perf_rings_end(struct perf_rings *rings)
{
	vec_each(ring, &rings->all) {
		uint64_t old_tail = ring->control->data_tail;

		if (old_tail != ring->tail)
			__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_SEQ_CST);
		/* The head is read after the store, so no loss against the old tail goes unseen. */
		ring->may_have_lost |=
			is_nearly_full(ring, load_shared(&ring->control->data_head), old_tail);
	}
}
