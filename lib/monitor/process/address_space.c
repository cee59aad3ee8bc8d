#include "monitor/process/address_space.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/shortage.h"
#include "monitor/ptrace/thread.h"
#include "monitor/ring/rings.h"
#include "proc/status.h"

struct address_space *address_space_new(struct monitor *monitor)
{
	struct address_space *space = malloc(sizeof(*space));

	if (!space || !vec_push(&monitor->spaces, space)) {
		free(space);
		return NULL;
	}
	*space = (struct address_space){
		.monitor = monitor, .memory_fd = -1, .maps_fd = -1, .rings.fd = -1};
	space->epoch.ticks = monitor_ticks(monitor);
	space->epoch.time = monotonic_ns();
	return space;
}

struct address_space *address_space_fork(const struct address_space *parent)
{
	struct address_space *space = address_space_new(parent->monitor);
	const struct armed *from = &parent->armed;

	if (!space)
		return NULL;
	space->epoch = parent->epoch;
	space->loader = parent->loader;
	space->loader.starting = false;
	rings_fork(&space->rings, &parent->rings);
	space->foreign = parent->foreign;
	space->announced = parent->announced;
	space->stack_start = parent->stack_start;
	space->shadow_stack = parent->shadow_stack;
	space->has_stale_code = parent->has_stale_code;
	space->work = parent->work & ~(unsigned int)(WORK_ATTACH | WORK_DESCENDANTS);
	space->owed = parent->owed;
	memcpy(space->no_jumps, parent->no_jumps, sizeof(space->no_jumps));

	struct armed *to = &space->armed;
	to->seal = from->seal;

	bool copied = vec_copy(&space->modules, &parent->modules);

	vec_each(module, &space->modules)
		if (module->file)
			module->file->users++;
	if (copied && vec_copy(&space->barriers, &parent->barriers) &&
	    vec_copy(&to->patches, &from->patches) && vec_copy(&to->points, &from->points) &&
	    vec_copy(&to->sites, &from->sites) && vec_copy(&to->trampolines, &from->trampolines) &&
	    vec_copy(&to->semaphores, &from->semaphores) && armed_index(to) &&
	    tail_calls_copy(&to->tail_calls, &from->tail_calls) &&
	    arena_copy(&space->arena, &parent->arena))
		return space;
	address_space_free(space);
	return NULL;
}

void armed_free(struct armed *armed)
{
	vec_free(&armed->patches);
	vec_free(&armed->points);
	vec_free(&armed->sites);
	vec_free(&armed->trampolines);
	vec_free(&armed->semaphores);
	map_free(&armed->point_index);
	map_free(&armed->patch_index);
	map_free(&armed->hop_index);
	tail_calls_free(&armed->tail_calls);
	armed->has_breakpoints = false;
	armed->seal = 0;
}

void address_space_free(struct address_space *space)
{
	struct monitor *monitor = space->monitor;

	monitor->holding_count -= space->holding;
	vec_remove_value(&monitor->spaces, space);
	rings_close(space);
	armed_free(&space->armed);
	arena_free(&space->arena);
	vec_each(module, &space->modules)
		if (module->file)
			registry_release_file(&monitor->registry, module->file);
	vec_free(&space->modules);
	vec_free(&space->barriers);
	map_free(&space->generated_code);
	vec_free(&space->threads);
	maps_free(&space->maps);
	close_fd(&space->memory_fd);
	close_fd(&space->maps_fd);
	free(space);
}

/* Both stay usable if the process later makes itself undumpable. */
int address_space_open(struct address_space *space, pid_t tid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/mem", tid);

	AUTO_CLOSE int memory_fd = open(path, O_RDWR | O_CLOEXEC);

	snprintf(path, sizeof(path), "/proc/%d/maps", tid);

	int maps_fd = memory_fd < 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC);

	if (maps_fd < 0)
		return negative_errno(errno);
	close_fd(&space->memory_fd);
	close_fd(&space->maps_fd);
	space->memory_fd = take_fd(&memory_fd);
	space->maps_fd = maps_fd;
	space->opened_by = tid;
	return 0;
}

struct thread *address_space_thread(const struct address_space *space)
{
	vec_each(thread, &space->threads)
		if ((*thread)->state != THREAD_EXITING)
			return *thread;
	return NULL;
}

pid_t address_space_pid(const struct address_space *space)
{
	return space->threads.count ? space->threads.items[0]->process->pid : space->first_tid;
}

uint64_t address_space_allowance(const struct address_space *space)
{
	const uint64_t share = 16;
	struct thread *thread = address_space_thread(space);
	struct status status;
	struct rlimit limit;

	if (!thread || prlimit(thread->tid, RLIMIT_AS, NULL, &limit) < 0 ||
	    limit.rlim_cur == RLIM_INFINITY || status_read(thread->tid, &status, NULL) < 0)
		return UINT64_MAX;
	return (limit.rlim_cur - MIN(limit.rlim_cur, status.mapped_bytes)) / share;
}

/* Callers take a failure for a bad address, so any other cause is reported here. Keeps errno. */
static bool is_whole(const struct address_space *space, ssize_t done, size_t size)
{
	int code = errno;
	struct error err;

	if (done < 0 && is_shortage(code)) {
		error_set_system(&err, code, "cannot reach the process's memory");
		monitor_warn_of(space->monitor, address_space_pid(space), &err,
				"hits may be missed");
		errno = code;
	}
	return done == (ssize_t)size;
}

bool address_space_read(const struct address_space *space, uint64_t runtime_address, void *out,
			size_t size)
{
	ssize_t done = pread(space->memory_fd, out, size, (off_t)cpu_untagged(runtime_address));

	return is_whole(space, done, size);
}

bool address_space_write(const struct address_space *space, uint64_t runtime_address,
			 const void *data, size_t size)
{
	return is_whole(space, pwrite(space->memory_fd, data, size, (off_t)runtime_address), size);
}

static bool read_memory(void *space, uint64_t runtime_address, void *out, size_t size)
{
	return address_space_read(space, runtime_address, out, size);
}

struct memory address_space_memory(struct address_space *space)
{
	return (struct memory){read_memory, space};
}

bool address_space_decode(const struct address_space *space, uint64_t runtime_address,
			  struct instruction *out)
{
	uint8_t code[INSTRUCTION_MAX];
	ssize_t size = pread(space->memory_fd, code, sizeof(code), (off_t)runtime_address);

	return size > 0 &&
	       decode(space->monitor->registry.decoder, code, (size_t)size, runtime_address, out);
}

const struct patch_point *address_space_point(const struct address_space *space,
					      uint64_t runtime_address)
{
	size_t position;

	if (!map_get_index(&space->armed.point_index, runtime_address, &position))
		return NULL;
	return &space->armed.points.items[position];
}

const struct patch *address_space_patch(const struct address_space *space, uint64_t runtime_address)
{
	size_t position;

	for (uint64_t back = 0; back < RELOCATED_MAX_ORIGINAL; back++) {
		if (map_get_index(&space->armed.patch_index, runtime_address - back, &position)) {
			const struct patch *patch = &space->armed.patches.items[position];

			return runtime_address < patch->end ? patch : NULL;
		}
	}
	return NULL;
}

static bool index_patch(struct armed *armed, size_t position)
{
	const struct patch *patch = &armed->patches.items[position];

	armed->has_breakpoints |= !patch->is_jump;
	return map_put_index(&armed->patch_index, patch->start, position) &&
	       (!patch->hop || map_put_index(&armed->hop_index, patch->hop, position));
}

static bool index_point(struct armed *armed, size_t position)
{
	return map_put_index(&armed->point_index, armed->points.items[position].address, position);
}

bool armed_index_from(struct armed *armed, size_t first_patch, size_t first_point)
{
	bool ok = true;

	for (size_t i = first_point; ok && i < armed->points.count; i++)
		ok = index_point(armed, i);
	for (size_t i = first_patch; ok && i < armed->patches.count; i++)
		ok = index_patch(armed, i);
	return ok;
}

bool armed_index(struct armed *armed)
{
	map_free(&armed->point_index);
	map_free(&armed->patch_index);
	map_free(&armed->hop_index);
	return armed_index_from(armed, 0, 0);
}

bool armed_remove_at(struct armed *armed, uint64_t runtime_address)
{
	size_t position;

	if (map_get_index(&armed->patch_index, runtime_address, &position)) {
		map_remove(&armed->patch_index, runtime_address);
		map_remove(&armed->hop_index, armed->patches.items[position].hop);
		vec_remove_unordered(&armed->patches, position);
		if (position < armed->patches.count && !index_patch(armed, position))
			return false;
	}
	if (!map_get_index(&armed->point_index, runtime_address, &position))
		return true;
	map_remove(&armed->point_index, runtime_address);
	vec_remove_unordered(&armed->points, position);
	return position == armed->points.count || index_point(armed, position);
}
