#include "monitor/inject.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/shortage.h"
#include "monitor/repeat.h"
#include "monitor/restart.h"

#define CAVE_SIZE (CALL_STUB_SIZE + INJECT_TEXT_SIZE)
#define SEAL_EXEC 0x20 /* which vm.memfd_noexec may add */
#define GET_RSEQ_CONFIGURATION 0x420f

/* ---- A place for the stub: executable bytes that are never run ---- */

static uint64_t vdso_cave(const struct space *space, const struct mapping *vdso)
{
	Elf64_Ehdr header;
	Elf64_Phdr load;

	if (!space_read(space, vdso->start, &header, sizeof(header)) ||
	    !space_read(space, vdso->start + header.e_phoff, &load, sizeof(load)) ||
	    load.p_type != PT_LOAD || load.p_filesz + CAVE_SIZE > vdso->end - vdso->start)
		return 0;
	return vdso->end - CAVE_SIZE;
}

static uint64_t module_cave(const struct space *space, const struct module *module)
{
	size_t count;
	const struct segment *segments = object_segments(module->file->object, &count);

	for (size_t i = 0; i < count; i++) {
		uint64_t end =
			module->load_bias + segments[i].link_address + segments[i].memory_size;
		const struct mapping *mapping = maps_find(&space->maps, end - 1);

		if (segments[i].executable && mapping && mapping->executable &&
		    !mapping->writable && mapping->end == align_up(end, page_size()) &&
		    mapping->end - end >= CAVE_SIZE)
			return mapping->end - CAVE_SIZE;
	}
	return 0;
}

static bool try_cave(struct injection *injection, uint64_t cave, bool only_exact)
{
	uint8_t code[CALL_STUB_SIZE];

	if (!call_stub_build(code, cave, &injection->saved, injection->saved_mask) && only_exact)
		return false;
	injection->stub = cave;
	injection->wrote_stub = cave &&
				space_read(injection->space, cave, injection->covered, CAVE_SIZE) &&
				space_write(injection->space, cave, code, sizeof(code));
	return injection->wrote_stub;
}

static bool place_stub(struct injection *injection, bool only_exact)
{
	const struct space *space = injection->space;

	vec_each(mapping, &space->maps.mappings)
		if (strcmp(mapping->path, "[vdso]") == 0 &&
		    try_cave(injection, vdso_cave(space, mapping), only_exact))
			return true;
	vec_each(module, &space->modules)
		if (module->file && try_cave(injection, module_cave(space, module), only_exact))
			return true;
	return false;
}

/* ---- Borrowing a thread ---- */

/* The kernel would abort a restartable sequence on this stop, but not once the pc is elsewhere. */
static void abort_sequence(struct thread *thread)
{
	struct {
		uint64_t area;
		uint32_t unused[4];
	} configuration = {0};
	struct {
		uint64_t version, start, length, abort;
	} sequence;
	uint64_t pointer;

	if (ptrace((enum __ptrace_request)GET_RSEQ_CONFIGURATION, thread->tid,
		   sizeof(configuration), &configuration) > 0 &&
	    configuration.area &&
	    space_read(thread->space, configuration.area + 8, &pointer, sizeof(pointer)) &&
	    pointer && space_read(thread->space, pointer, &sequence, sizeof(sequence)) &&
	    registers_pc(&thread->registers) - sequence.start < sequence.length)
		registers_set_pc(thread_edit_registers(thread), sequence.abort);
}

static int borrow(struct injection *injection, struct error *err)
{
	struct space *space = injection->space;

	vec_each(thread, &space->threads)
		if (!injection->thread && (*thread)->state == THREAD_PARKED &&
		    !thread_is_kernel_worker(*thread))
			injection->thread = *thread;

	struct thread *thread = injection->thread;

	if (!thread || !repeat_to_see_timer(thread) || !thread_registers(thread) ||
	    !thread_get_mask(thread, &injection->saved_mask))
		return fail(err, ESRCH, "the process has no thread that can run");

	int result = seccomp_read(&injection->policy, thread->tid,
				  space->monitor->own_seccomp_filters, err);

	if (result < 0)
		return result;
	abort_sequence(thread);
	injection->saved = thread->registers;
	if (!vectors_save(thread->tid, &injection->saved_vectors))
		return fail_memory(err);
	if (!injection->stub && !place_stub(injection, true) && !place_stub(injection, false))
		return fail(err, ENOTSUP, "the process has no spare code bytes for a system call");
	return 0;
}

static int prepare(struct injection *injection, struct error *err)
{
	if (!injection->prepared)
		borrow(injection, &injection->failure);
	injection->prepared = true;
	if (injection->failure.code)
		return fail(err, injection->failure.code, "%s", injection->failure.text);
	return 0;
}

int64_t inject(struct injection *injection, const char *name, struct system_call call,
	       struct error *err)
{
	int result = prepare(injection, err);
	struct thread *thread = injection->thread;

	if (result < 0)
		return result;
	if (!seccomp_allows(&injection->policy, &call, injection->stub))
		return fail(err, EPERM, "the process's seccomp filter forbids %s", name);

	/* In this order: from the stub, the thread finds its own way back if we die. */
	call_stub_enter(thread_edit_registers(thread), injection->stub, &call);
	thread_flush_registers(thread);
	if (!injection->entered)
		thread_set_mask(thread, UINT64_MAX);
	injection->entered = true;

	bool entered_call = thread_run_to(thread, PTRACE_SYSCALL, false);

	if (!entered_call || !thread_run_to(thread, PTRACE_SYSCALL, false) ||
	    !thread_registers(thread)) {
		error_set(&injection->failure, ESRCH, "the process has died, or is frozen");
		return prepare(injection, err);
	}
	registers_system_call(&thread->registers, &call);
	if (call.result >= 0 || call.result <= -4096)
		return call.result;
	error_set_system(err, (int)-call.result, "%s failed in the process", name);
	/* The process's own limits only cost it a site, and are no shortage of ours. */
	return err && is_shortage(err->code) ? fail(err, ENOSPC, "%s", err->text) : call.result;
}

static int check_calls(const struct seccomp_policy *policy, const int64_t *numbers, size_t count,
		       uint64_t pc, struct error *err)
{
	for (size_t i = 0; i < count; i++)
		if (!seccomp_allows(policy, &(struct system_call){.number = numbers[i]}, pc))
			return fail(err, EPERM,
				    "the process's seccomp filter forbids system call %d",
				    (int)numbers[i]);
	return 0;
}

int inject_check(struct injection *injection, const int64_t *numbers, size_t count,
		 struct error *err)
{
	int result = prepare(injection, err);

	return result < 0 ? result
			  : check_calls(&injection->policy, numbers, count, injection->stub, err);
}

int inject_check_every_thread(struct injection *injection, const int64_t *numbers, size_t count,
			      struct error *err)
{
	const struct space *space = injection->space;
	int result = inject_check(injection, numbers, count, err);

	vec_each(each, &space->threads) {
		struct thread *thread = *each;
		struct seccomp_policy policy;

		if (result < 0 || thread == injection->thread || thread->state == THREAD_EXITING)
			continue;
		result = seccomp_read(&policy, thread->tid, space->monitor->own_seccomp_filters,
				      err);
		if (result == 0)
			result = check_calls(&policy, numbers, count, injection->stub, err);
		seccomp_free(&policy);
	}
	return result;
}

int64_t inject_memfd(struct injection *injection, const char *name, struct error *err)
{
	static const int64_t later[] = {SYS_close};
	int result = inject_check(injection, later, ARRAY_SIZE(later), err);
	uint64_t text = injection->stub + CALL_STUB_SIZE;

	if (result < 0)
		return result;
	if (!space_write(injection->space, text, name, strlen(name) + 1))
		return fail_errno(err, "cannot write to the process");
	return INJECT(injection, err, memfd_create, text, MFD_CLOEXEC | MFD_ALLOW_SEALING);
}

/*
 * Another process that shares the descriptors can put any file there that it may read. So nothing
 * but an empty memfd is opened with our privilege.
 */
int injection_open_fd(const struct injection *injection, int fd)
{
	char path[64];
	struct stat file;

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", injection->thread->tid, fd);

	AUTO_CLOSE int handle = open(path, O_PATH | O_CLOEXEC);

	if (handle < 0 || fstat(handle, &file) < 0)
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);

	bool is_blank = S_ISREG(file.st_mode) && file.st_nlink == 0 && file.st_size == 0;
	AUTO_CLOSE int opened = is_blank ? open(path, O_RDWR | O_CLOEXEC) : -1;
	int seals = opened >= 0 ? fcntl(opened, F_GET_SEALS) : 0;

	if (seals < 0 && is_shortage(errno))
		return -1;
	if (!is_blank || seals & ~SEAL_EXEC) {
		errno = ESTALE;
		return -1;
	}
	return take_fd(&opened);
}

int inject_open_undumpable(struct space *space)
{
	struct thread *thread = space_thread(space);
	struct injection injection = {.space = space};
	int result = -EACCES;

	if (!thread || !thread_registers(thread))
		return -ESRCH;
	injection.stub = registers_call_address(&thread->registers);
	if (INJECT(&injection, NULL, prctl, PR_GET_DUMPABLE) == 0 &&
	    INJECT(&injection, NULL, prctl, PR_SET_DUMPABLE, 1) == 0) {
		result = space_open(space, thread->tid);
		INJECT(&injection, NULL, prctl, PR_SET_DUMPABLE, 0);
	}
	injection_end(&injection);
	return result;
}

/*
 * The registers go back at a stop inside the kernel's signal code, like the one that they came
 * from, so that the kernel restarts an interrupted call as it would have.
 */
void injection_end(struct injection *injection)
{
	struct thread *thread = injection->thread;
	bool in_stub = injection->entered;

	if (in_stub && (!injection->failure.code || thread_stop_again(thread)) &&
	    thread_run_to(thread, PTRACE_CONT, true)) {
		thread_set_mask(thread, injection->saved_mask);
		*thread_edit_registers(thread) = injection->saved;
		thread_flush_registers(thread);
		vectors_restore(thread->tid, &injection->saved_vectors);
		restart_keep_result(thread);
		thread->state = THREAD_PARKED;
		in_stub = false;
	}
	if (injection->wrote_stub && !in_stub)
		space_write(injection->space, injection->stub, injection->covered, CAVE_SIZE);
	if (injection->entered && !in_stub)
		repeat_to_sleep_again(thread);
	vec_free(&injection->saved_vectors);
	seccomp_free(&injection->policy);
	*injection = (struct injection){.space = injection->space};
}
