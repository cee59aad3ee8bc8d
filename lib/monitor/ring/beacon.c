#include "monitor/ring/beacon.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "runtime/table.h"

#define BEACON_NAME "sdtrace-beacon"
#define INDEX_BITS 1

static bool fill(int fd, uint64_t runtime_address)
{
	uint64_t index = table_handle(runtime_address + offsetof(struct region_header, first_index),
				      INDEX_BITS);

	return ftruncate(fd, (off_t)page_size()) == 0 &&
	       fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0 &&
	       pwrite(fd, &index, sizeof(index), offsetof(struct region_header, index)) ==
		       sizeof(index);
}

/* A private mapping shows the file until it is written to, and never writes the file. */
static void map_in_target(struct beacon *beacon, struct injection *injection, int fd)
{
	AUTO_CLOSE int own_fd = injection_open_fd(injection, fd);
	int64_t address = own_fd < 0 ? -EBADF
				     : INJECT(injection, NULL, mmap, 0, page_size(), PROT_READ,
					      MAP_PRIVATE, (uint64_t)fd, 0);

	if (address < 0)
		return;
	beacon->runtime_address = (uint64_t)address;
	if (fill(own_fd, beacon->runtime_address))
		beacon->liveness =
			liveness_add(&injection->space->monitor->liveness, own_fd, 0, NULL);
	if (!beacon->liveness)
		INJECT(injection, NULL, munmap, beacon->runtime_address, page_size());
}

struct beacon *beacon_new(struct injection *injection)
{
	const struct monitor *monitor = injection->space->monitor;
	AUTO_FREE struct beacon *beacon = calloc(1, sizeof(*beacon));

	/* Most of the robust list is kept for rings. A file over our limit would raise SIGXFSZ. */
	if (!beacon || monitor->liveness.count >= ROBUST_LIST_LIMIT / 8 ||
	    geometry_for(monitor->settings.ring_size).file_size < region_header_end())
		return NULL;

	int64_t fd = inject_memfd(injection, BEACON_NAME, NULL);

	if (fd < 0)
		return NULL;
	map_in_target(beacon, injection, (int)fd);
	INJECT(injection, NULL, close, (uint64_t)fd);
	return beacon->liveness ? beacon_share(take_pointer(beacon)) : NULL;
}

struct beacon *beacon_share(struct beacon *beacon)
{
	if (beacon)
		beacon->users++;
	return beacon;
}

void beacon_release(struct monitor *monitor, struct beacon *beacon)
{
	if (!beacon || --beacon->users)
		return;
	liveness_remove(&monitor->liveness, beacon->liveness);
	free(beacon);
}
