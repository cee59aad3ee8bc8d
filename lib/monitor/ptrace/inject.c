#include "monitor/ptrace/inject.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/shortage.h"
#include "monitor/ptrace/run.h"
#include "monitor/seccomp/sandbox.h"
#include "monitor/seccomp/trial.h"
#include "monitor/signal/syscall_reenter.h"
#include "monitor/signal/syscall_restart.h"
#include "proc/status.h"

#define CLONE_OFFSET (CALL_STUB_SIZE + INJECT_TEXT_SIZE)
#define NO_STACK 4096	   /* an address that is never mapped */
#define RESTART_ANYWAY 513 /* the kernel's ERESTARTNOINTR */
#define CLONE_ATTEMPTS 4
#define SEAL_EXEC 0x20 /* which vm.memfd_noexec may add */
#define GET_RSEQ_CONFIGURATION 0x420f

/* ---- A place for the stub: executable bytes that are never run ---- */

static uint64_t vdso_cave(const struct address_space *space, const struct mapping *vdso)
{
	Elf64_Ehdr header;
	Elf64_Phdr load;

	if (!address_space_read(space, vdso->start, &header, sizeof(header)) ||
	    !address_space_read(space, vdso->start + header.e_phoff, &load, sizeof(load)) ||
	    load.p_type != PT_LOAD || load.p_filesz + INJECT_CAVE_SIZE > vdso->end - vdso->start)
		return 0;
	return vdso->end - INJECT_CAVE_SIZE;
}

static uint64_t module_cave(const struct address_space *space, const struct module *module)
{
	size_t count;
	const struct segment *segments = object_segments(module->file->object, &count);

	for (size_t i = 0; i < count; i++) {
		uint64_t end =
			module->load_bias + segments[i].link_address + segments[i].memory_size;
		const struct mapping *mapping = maps_find(&space->proc.maps, end - 1);

		if (segments[i].executable && mapping && mapping->executable &&
		    !mapping->writable && mapping->end == align_up(end, page_size()) &&
		    mapping->end - end >= INJECT_CAVE_SIZE)
			return mapping->end - INJECT_CAVE_SIZE;
	}
	return 0;
}

static bool try_cave(struct injection *injection, uint64_t cave, bool only_exact)
{
	uint8_t code[CALL_STUB_SIZE];

	if (!call_stub_build(code, cave, &injection->saved, injection->saved_mask) && only_exact)
		return false;
	injection->stub = cave;
	injection->wrote_stub =
		cave &&
		address_space_read(injection->space, cave, injection->covered, INJECT_CAVE_SIZE) &&
		address_space_write(injection->space, cave, code, sizeof(code));
	return injection->wrote_stub;
}

static bool place_stub(struct injection *injection, bool only_exact)
{
	struct address_space *space = injection->space;

	/* A forked child may never have been scanned. */
	if (!space->proc.maps.mappings.count)
		maps_read_fd(&space->proc.maps, space->proc.maps_fd, NULL);
	vec_each(mapping, &space->proc.maps.mappings)
		if (strcmp(mapping->path, "[vdso]") == 0 &&
		    try_cave(injection, vdso_cave(space, mapping), only_exact))
			return true;
	vec_each(module, &space->modules)
		if (module->file && !module->may_be_gone &&
		    try_cave(injection, module_cave(space, module), only_exact))
			return true;
	return false;
}

/* ---- Borrowing a thread ---- */

/*
 * The kernel would abort a restartable sequence (rseq) at this stop, but will not once the pc is
 * elsewhere. So we do it.
 */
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
	    address_space_read(thread->space, configuration.area + 8, &pointer, sizeof(pointer)) &&
	    pointer && address_space_read(thread->space, pointer, &sequence, sizeof(sequence)) &&
	    registers_pc(&thread->registers) - sequence.start < sequence.length)
		registers_set_pc(thread_edit_registers(thread), sequence.abort);
}

static int borrow(struct injection *injection, struct error *err)
{
	struct address_space *space = injection->space;

	if (space->stop.is_frozen && space->state == SPACE_STOPPED)
		return fail(err, EAGAIN, "the process is frozen");
	vec_each(thread, &space->threads)
		if (!injection->thread && (*thread)->state == THREAD_PARKED &&
		    !thread_is_kernel_worker(*thread))
			injection->thread = *thread;

	struct thread *thread = injection->thread;

	if (!thread || !syscall_reenter_to_see_timer(thread) || !thread_registers(thread) ||
	    !thread_get_mask(thread, &injection->saved_mask))
		return fail(err, ESRCH, "the process has no thread that can run");

	int result = sandbox_refresh(thread, err);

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

/* ---- Making a call ---- */

/* Runs the thread to the end of its system call, and notes a child that is made on the way. */
static bool run_to_exit(struct injection *injection)
{
	struct thread *thread = injection->thread;
	unsigned long child;

	for (int signal = 0; thread_run(thread, PTRACE_SYSCALL, signal);
	     signal = thread->stop_signal) {
		if (thread->stop == REPORT_SYSCALL)
			return true;
		if (thread->stop == REPORT_CLONE &&
		    ptrace(PTRACE_GETEVENTMSG, thread->tid, NULL, &child) == 0)
			injection->child = (pid_t)child;
	}
	return false;
}

/*
 * This consults no filter. Returns the call's result, or -ESRCH with the injection's failure set.
 */
static int64_t make_call(struct injection *injection, struct system_call call)
{
	struct thread *thread = injection->thread;

	if (injection->failure.code)
		return -ESRCH;
	/*
	 * The registers change before the mask does, because from the stub the thread restores both
	 * by itself if we die.
	 */
	call_stub_enter(thread_edit_registers(thread), injection->stub, &call);
	thread_flush_registers(thread);
	if (!injection->entered)
		thread_set_mask(thread, UINT64_MAX);
	injection->entered = true;
	if (!thread_run_to(thread, PTRACE_SYSCALL, false) || !run_to_exit(injection) ||
	    !thread_registers(thread))
		return fail(&injection->failure, ESRCH, "the process has died, or is frozen");
	registers_system_call(&thread->registers, &call);
	return call.result;
}

/* ---- Trying a call in a child ---- */

static enum sandbox_verdict judge(const struct injection *injection, const struct system_call *call)
{
	return sandbox_judge(injection->thread, call, injection->stub);
}

/* If we die before we have set the child's options, its lack of a stack ends it. */
static int64_t make_child(struct injection *injection, int64_t number)
{
	const struct clone_args arguments = {.stack = NO_STACK, .stack_size = NO_STACK};
	uint64_t place = injection->stub + CLONE_OFFSET;
	struct system_call call = {SYS_clone, {0, NO_STACK}, 0};
	int64_t result = -RESTART_ANYWAY;

	if (number == SYS_clone3) {
		if (!injection->wrote_stub ||
		    !address_space_write(injection->space, place, &arguments, INJECT_CLONE_SIZE))
			return -EFAULT;
		call = (struct system_call){SYS_clone3, {place, INJECT_CLONE_SIZE}, 0};
	}
	if (judge(injection, &call) == SANDBOX_FORBIDS)
		return -ENOSYS;
	for (int i = 0; result == -RESTART_ANYWAY && i < CLONE_ATTEMPTS; i++)
		result = make_call(injection, call);
	return result;
}

/*
 * The first child in a new pid namespace is its init, whose end would make the namespace useless.
 */
static bool keeps_its_pid_namespace(pid_t tid)
{
	uint64_t own = process_namespace(tid, "pid");

	return !own || own == process_namespace(tid, "pid_for_children");
}

static struct system_call reaping(const struct injection *injection)
{
	return (struct system_call){
		SYS_wait4, {injection->child_as_known, 0, __WALL | WNOHANG, 0}, 0};
}

static void end_child(struct injection *injection)
{
	struct system_call reap = reaping(injection);

	if (!injection->child)
		return;
	trial_end(injection->space->monitor, injection->child);
	injection->child = 0;
	if (judge(injection, &reap) == SANDBOX_ALLOWS)
		make_call(injection, reap);
}

/* Calls are often tried with arguments that mean nothing, so the usual errors are no refusal. */
static bool is_refusal(int64_t result)
{
	static const int usual[] = {EFAULT, EINVAL, EBADF,  ESRCH,     ENOMEM,
				    EAGAIN, EEXIST, ECHILD, ETIMEDOUT, ESPIPE};

	for (size_t i = 0; i < ARRAY_SIZE(usual); i++)
		if (result == -usual[i])
			return false;
	return result < 0 && result > -4096;
}

static void try_in_child(struct injection *injection, const struct system_call *call)
{
	struct system_call tried = *call;
	enum trial_outcome outcome =
		trial_call(injection->space->monitor, injection->child, injection->stub, &tried);

	if (outcome != TRIAL_LOST)
		sandbox_remember(injection->thread, call,
				 outcome == TRIAL_RETURNED && !is_refusal(tried.result));
	if (outcome != TRIAL_RETURNED)
		end_child(injection);
}

/* If the filter forbids reaping, one zombie stays, and no other child is made. */
static void begin_child(struct injection *injection)
{
	struct system_call reap = reaping(injection);
	int64_t number = sandbox_proven_clone(injection->thread);

	if (number < 0 || judge(injection, &reap) == SANDBOX_FORBIDS ||
	    !keeps_its_pid_namespace(injection->thread->tid))
		return;

	int64_t result = make_child(injection, number);

	/* Docker's filter has clone3 fail in this way, and glibc then falls back on clone too. */
	if (number == SYS_clone3 && result == -ENOSYS)
		result = make_child(injection, SYS_clone);
	if (!injection->child)
		return;
	injection->child_as_known = (uint64_t)result;
	if (!trial_begin(injection->space->monitor, injection->child))
		end_child(injection);
	else if (judge(injection, &reap) == SANDBOX_UNTRIED)
		try_in_child(injection, &reap);
}

/* Fails unless `thread`, which need not be the borrowed one, may make the call. */
static int vet(struct injection *injection, const struct thread *thread, const char *name,
	       const struct system_call *call, struct error *err)
{
	enum sandbox_verdict verdict = sandbox_judge(thread, call, injection->stub);

	if (verdict == SANDBOX_UNTRIED && sandbox_shares_trials(injection->thread, thread) &&
	    judge(injection, call) == SANDBOX_UNTRIED) {
		if (!injection->child)
			begin_child(injection);
		if (injection->child)
			try_in_child(injection, call);
		verdict = sandbox_judge(thread, call, injection->stub);
	}
	if (injection->failure.code)
		return prepare(injection, err);
	if (verdict == SANDBOX_FORBIDS)
		return fail(err, EPERM, "the process's seccomp filter forbids %s", name);
	return verdict == SANDBOX_ALLOWS ? 0 : sandbox_explain(injection->space->monitor, err);
}

/* ---- Calls that the filters allow ---- */

int64_t inject(struct injection *injection, const char *name, struct system_call call,
	       struct error *err)
{
	int64_t result = prepare(injection, err);

	if (result == 0)
		result = vet(injection, injection->thread, name, &call, err);
	if (result < 0)
		return result;
	result = make_call(injection, call);
	if (injection->failure.code)
		return prepare(injection, err);
	if (result >= 0 || result <= -4096)
		return result;
	error_set_system(err, (int)-result, "%s failed in the process", name);
	/* The process's own limits only cost it a site, and are no shortage of ours. */
	return err && is_shortage(err->code) ? fail(err, ENOSPC, "%s", err->text) : result;
}

static int check_calls(struct injection *injection, const struct thread *thread,
		       const int64_t *numbers, size_t count, struct error *err)
{
	int result = 0;

	for (size_t i = 0; result == 0 && i < count; i++) {
		char name[32];

		snprintf(name, sizeof(name), "system call %d", (int)numbers[i]);
		result = vet(injection, thread, name, &(struct system_call){.number = numbers[i]},
			     err);
	}
	return result;
}

int inject_check(struct injection *injection, const int64_t *numbers, size_t count,
		 struct error *err)
{
	int result = prepare(injection, err);

	return result < 0 ? result : check_calls(injection, injection->thread, numbers, count, err);
}

int inject_check_every_thread(struct injection *injection, const int64_t *numbers, size_t count,
			      struct error *err)
{
	int result = inject_check(injection, numbers, count, err);

	vec_each(each, &injection->space->threads) {
		struct thread *thread = *each;

		if (result < 0 || thread == injection->thread || thread->state == THREAD_EXITING)
			continue;
		result = sandbox_refresh(thread, err);
		if (result == 0)
			result = check_calls(injection, thread, numbers, count, err);
	}
	return result;
}

static int check_questions(struct injection *injection, struct error *err)
{
	size_t count;
	const struct system_call *calls = runtime_questions(&count);
	int result = 0;

	vec_each(thread, &injection->space->threads)
		for (size_t i = 0; result == 0 && i < count && (*thread)->state != THREAD_EXITING;
		     i++)
			result = vet(injection, *thread, "a question about the thread", &calls[i],
				     err);
	return result;
}

int inject_check_trampolines(struct injection *injection, struct error *err)
{
	size_t count;
	const int64_t *calls = runtime_system_calls(&count);
	int result = inject_check_every_thread(injection, calls, count, err);

	return result == 0 && injection->space->limits.questions == QUESTIONS_ALLOWED
		       ? check_questions(injection, err)
		       : result;
}

void inject_try_questions(struct injection *injection)
{
	enum questions *questions = &injection->space->limits.questions;

	if (*questions != QUESTIONS_UNTRIED)
		return;
	*questions = QUESTIONS_ALLOWED;
	if (inject_check_trampolines(injection, NULL) < 0)
		*questions = QUESTIONS_FORBIDDEN;
}

uint64_t inject_text(struct injection *injection, const char *text, struct error *err)
{
	if (prepare(injection, err) < 0)
		return 0;

	uint64_t place = injection->stub + CALL_STUB_SIZE;

	if (address_space_write(injection->space, place, text, strlen(text) + 1))
		return place;
	error_set_system(err, errno, "cannot write to the process");
	return 0;
}

bool inject_at_detach(struct injection *injection, const struct system_call *call)
{
	if (prepare(injection, NULL) < 0) {
		injection_end(injection);
		return false;
	}
	call_stub_enter(thread_edit_registers(injection->thread), injection->stub, call);
	thread_flush_registers(injection->thread);
	vec_free(&injection->saved_vectors);
	return true;
}

int64_t inject_memfd(struct injection *injection, const char *name, struct error *err)
{
	static const int64_t later[] = {SYS_close};
	int result = inject_check(injection, later, ARRAY_SIZE(later), err);

	if (result < 0)
		return result;

	uint64_t text = inject_text(injection, name, err);

	if (!text)
		return -EIO;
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

int inject_while_dumpable(struct address_space *space, int (*look)(void *context), void *context)
{
	struct thread *thread = address_space_thread(space);
	struct injection injection = {.space = space};
	struct system_call back = {SYS_prctl, {PR_SET_DUMPABLE, 0}, 0};
	int result = -EACCES;

	if (!thread || !thread_registers(thread))
		return -ESRCH;
	injection.stub = registers_call_address(&thread->registers);

	/*
	 * Under fs.suid_dumpable it may be 2, which only root can read, and which prctl cannot set.
	 */
	int64_t before = INJECT(&injection, NULL, prctl, PR_GET_DUMPABLE);

	if ((before == 0 || before == 2) && vet(&injection, thread, "prctl", &back, NULL) == 0 &&
	    INJECT(&injection, NULL, prctl, PR_SET_DUMPABLE, 1) == 0) {
		result = look(context);
		make_call(&injection, back);
	}
	injection_end(&injection);
	return result;
}

static int open_memory(void *space)
{
	return address_space_open(space, address_space_thread(space)->tid);
}

int inject_open_undumpable(struct address_space *space)
{
	return inject_while_dumpable(space, open_memory, space);
}

/*
 * The registers go back at a stop inside the kernel's signal code, like the one that they came
 * from, so that the kernel restarts an interrupted call as it would have.
 */
void injection_end(struct injection *injection)
{
	struct thread *thread = injection->thread;
	bool in_stub = injection->entered;

	end_child(injection);
	if (in_stub && (!injection->failure.code || thread_stop_again(thread)) &&
	    thread_run_to(thread, PTRACE_CONT, true)) {
		thread_set_mask(thread, injection->saved_mask);
		*thread_edit_registers(thread) = injection->saved;
		thread_flush_registers(thread);
		vectors_restore(thread->tid, &injection->saved_vectors);
		syscall_restart_keep_result(thread);
		thread_set_state(thread, THREAD_PARKED);
		in_stub = false;
	}
	if (injection->wrote_stub && !in_stub)
		address_space_write(injection->space, injection->stub, injection->covered,
				    INJECT_CAVE_SIZE);
	if (injection->entered && !in_stub)
		syscall_reenter_to_sleep_again(thread);
	vec_free(&injection->saved_vectors);
	*injection = (struct injection){.space = injection->space};
}
