#include "monitor/process/address_space.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/shortage.h"
#include "elf/go.h"

#define TO(state) STATE_BIT(SPACE_##state)

static const struct state_row rows[] = {
	[SPACE_RUNNING] = {"running", TO(STOPPING)},
	[SPACE_STOPPING] = {"stopping", TO(STOPPED) | TO(RUNNING)}, /* if a thread is stuck */
	[SPACE_STOPPED] = {"stopped", TO(RUNNING) | TO(LEFT)},
	[SPACE_LEFT] = {"left", 0},
};

void address_space_set_state(struct address_space *space, enum space_state state)
{
	struct monitor *monitor = space->monitor;

	state_table_check(&(struct state_table){"address space", rows}, address_space_pid(space),
			  space->state, state, &monitor->log, &monitor->failure);
	monitor->tracees.stopping_count += state != SPACE_RUNNING;
	monitor->tracees.stopping_count -= space->state != SPACE_RUNNING;
	space->state = state;
}

struct thread *address_space_thread(const struct address_space *space)
{
	vec_each(thread, &space->threads)
		if ((*thread)->state != THREAD_EXITING)
			return *thread;
	return NULL;
}

struct thread *address_space_straggler(const struct address_space *space)
{
	vec_each(thread, &space->threads)
		if ((*thread)->state == THREAD_RUNNING || (*thread)->state == THREAD_NEW)
			return *thread;
	return NULL;
}

bool address_space_holds_a_thread(const struct address_space *space)
{
	vec_each(thread, &space->threads)
		if ((*thread)->is_held)
			return true;
	return false;
}

bool address_space_is_dying(const struct address_space *space)
{
	vec_each(thread, &space->threads)
		if (!thread_is_dying(*thread))
			return false;
	return true;
}

void address_space_forbid_jumps(struct address_space *space, const char *reason)
{
	snprintf(space->limits.no_jumps, sizeof(space->limits.no_jumps), "%.*s",
		 (int)sizeof(space->limits.no_jumps) - 1, reason);
}

pid_t address_space_pid(const struct address_space *space)
{
	return space->threads.count ? space->threads.items[0]->process->pid : space->proc.first_tid;
}

void address_space_warn_of(const struct address_space *space, const struct error *cause,
			   const char *effect)
{
	host_warn_of(&space->monitor->host, address_space_pid(space), cause, effect);
}

struct module *address_space_module(const struct address_space *space, uint64_t runtime_address)
{
	vec_each(module, &space->modules)
		if (code_range_has(&module->extent, runtime_address))
			return module;
	return NULL;
}

bool address_space_is_go_at(const struct address_space *space, uint64_t runtime_address)
{
	const struct module *module = address_space_module(space, runtime_address);

	return module && module->file && object_is_go(module->file->object);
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

/* ---- Memory ---- */

/* Both files stay usable if the process later makes itself undumpable. */
int address_space_open(struct address_space *space, pid_t tid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/mem", tid);

	AUTO_CLOSE int memory_fd = open(path, O_RDWR | O_CLOEXEC);

	snprintf(path, sizeof(path), "/proc/%d/maps", tid);

	int maps_fd = memory_fd < 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC);

	/* A killed thread may have been reaped, though its last report still waits its turn. */
	if (maps_fd < 0)
		return errno == ENOENT ? -ESRCH : negative_errno(errno);
	close_fd(&space->proc.memory_fd);
	close_fd(&space->proc.maps_fd);
	space->proc.memory_fd = take_fd(&memory_fd);
	space->proc.maps_fd = maps_fd;
	space->proc.opened_by = tid;
	return 0;
}

/* Callers take a failure for a bad address, so any other cause is reported here. Keeps errno. */
static bool is_whole(const struct address_space *space, ssize_t done, size_t size)
{
	int code = errno;
	struct error err;

	if (done < 0 && is_shortage(code)) {
		error_set_system(&err, code, "cannot reach the process's memory");
		address_space_warn_of(space, &err, "hits may be missed");
		errno = code;
	}
	return done == (ssize_t)size;
}

bool address_space_read(const struct address_space *space, uint64_t runtime_address, void *out,
			size_t size)
{
	ssize_t done =
		pread(space->proc.memory_fd, out, size, (off_t)cpu_untagged(runtime_address));

	return is_whole(space, done, size);
}

bool address_space_write(const struct address_space *space, uint64_t runtime_address,
			 const void *data, size_t size)
{
	return is_whole(space, pwrite(space->proc.memory_fd, data, size, (off_t)runtime_address),
			size);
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
	ssize_t size = pread(space->proc.memory_fd, code, sizeof(code), (off_t)runtime_address);

	return size > 0 &&
	       decode(space->monitor->registry.decoder, code, (size_t)size, runtime_address, out);
}

int thread_status(const struct thread *thread, struct status *out, struct error *err)
{
	struct program *program = &thread->space->program;

	if (!program->at_exec)
		return status_read(thread->tid, out, err);

	int result = program->has_status ? 0 : status_read(thread->tid, &program->status, err);

	program->has_status = result == 0;
	*out = program->status;
	return result;
}

int64_t thread_next_call(struct thread *thread)
{
	struct memory memory = address_space_memory(thread->space);

	return thread_registers(thread) ? registers_next_call(&thread->registers, &memory) : -1;
}
