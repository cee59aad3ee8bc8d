#include "monitor/signal/timed_waits.h"

#include <assert.h>
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "arch/counter.h"
#include "elf/flow.h"
#include "monitor/patch/syscall_hooks.h"
#include "monitor/process/modules.h"
#include "monitor/ptrace/stop_world.h"
#include "proc/stat.h"
#include "proc/status.h"

#define EPOLL_PWAIT2 441 /* on every architecture; older headers lack it */
#define URING_EXTENDED_ARGUMENT (1U << 3)
#define URING_OTHER_TIMERS (3U << 5)
#define NO_TIMEOUT UINT64_MAX

/* A wait that began this lately may as well begin again. */
#define JUST_RESUMED (5 * NS_PER_MS)

/* A thread that sleeps this long after its last stop is not about to make another. */
#define SETTLED (20 * NS_PER_MS)

/* A wait may end this much late, for less than that is not worth a risk. */
#define SHORTEST_WAIT (15 * NS_PER_MS)

#define BELOW_RED_ZONE 256
#define MOST_INSTRUCTIONS 96
#define SLEEP_PATIENCE (100 * NS_PER_MS)

/* The kernel's struct io_uring_getevents_arg, which older headers lack. */
struct uring_wait {
	uint64_t signals[2];
	uint64_t timeout;
};

enum timeout_form {
	TIMEOUT_NONE,
	TIMEOUT_MILLISECONDS,
	TIMEOUT_TIMESPEC,
	TIMEOUT_RECEIVE, /* an option of the socket */
	TIMEOUT_SEND,
	TIMEOUT_URING,
};

/* Each has done nothing when it fails with EINTR, or as connect does, goes on when repeated. */
static const struct restartable {
	int64_t number;
	enum timeout_form form;
	uint8_t argument;
	int timed_out; /* its result when the timeout ends */
} restartable[] = {
#ifdef SYS_epoll_wait
	{SYS_epoll_wait, TIMEOUT_MILLISECONDS, 3, 0},
#endif
	{EPOLL_PWAIT2, TIMEOUT_TIMESPEC, 3, 0},
	{SYS_epoll_pwait, TIMEOUT_MILLISECONDS, 3, 0},
	{SYS_rt_sigtimedwait, TIMEOUT_TIMESPEC, 2, -EAGAIN},
	{SYS_semop, TIMEOUT_NONE, 0, 0},
	{SYS_semtimedop, TIMEOUT_TIMESPEC, 3, -EAGAIN},
	{SYS_io_getevents, TIMEOUT_TIMESPEC, 4, 0},
	{SYS_io_uring_enter, TIMEOUT_URING, 4, -ETIME},
	{SYS_accept, TIMEOUT_RECEIVE, 0, -EAGAIN},
	{SYS_accept4, TIMEOUT_RECEIVE, 0, -EAGAIN},
	{SYS_read, TIMEOUT_RECEIVE, 0, -EAGAIN},
	{SYS_readv, TIMEOUT_RECEIVE, 0, -EAGAIN},
	{SYS_recvfrom, TIMEOUT_RECEIVE, 0, -EAGAIN},
	{SYS_recvmsg, TIMEOUT_RECEIVE, 0, -EAGAIN},
	{SYS_recvmmsg, TIMEOUT_RECEIVE, 0, -EAGAIN},
	{SYS_connect, TIMEOUT_SEND, 0, -EINPROGRESS},
	{SYS_write, TIMEOUT_SEND, 0, -EAGAIN},
	{SYS_writev, TIMEOUT_SEND, 0, -EAGAIN},
	{SYS_sendto, TIMEOUT_SEND, 0, -EAGAIN},
	{SYS_sendmsg, TIMEOUT_SEND, 0, -EAGAIN},
	{SYS_sendmmsg, TIMEOUT_SEND, 0, -EAGAIN},
	{SYS_sendfile, TIMEOUT_SEND, 0, -EAGAIN},
	{SYS_splice, TIMEOUT_NONE, 0, 0},
};

static_assert(ARRAY_SIZE(restartable) <= CALL_HOOK_CASES, "a wrapper's hook has a case for each");

static const struct restartable resumed_by_kernel[] = {
#ifdef SYS_poll
	{SYS_poll, TIMEOUT_MILLISECONDS, 2, 0},
#endif
	{SYS_nanosleep, TIMEOUT_TIMESPEC, 0, 0},
	{SYS_clock_nanosleep, TIMEOUT_TIMESPEC, 2, 0},
	{SYS_futex, TIMEOUT_TIMESPEC, 3, -ETIMEDOUT},
};

static const struct restartable *find(const struct restartable *kinds, size_t count, int64_t number)
{
	for (size_t i = 0; i < count; i++)
		if (kinds[i].number == number)
			return &kinds[i];
	return NULL;
}

static const struct restartable *kind_of(int64_t number)
{
	const struct restartable *kind = find(restartable, ARRAY_SIZE(restartable), number);

	return kind ? kind : find(resumed_by_kernel, ARRAY_SIZE(resumed_by_kernel), number);
}

bool wait_can_restart(int64_t number)
{
	return find(restartable, ARRAY_SIZE(restartable), number);
}

bool wait_is_resumed_by_kernel(const struct system_call *call)
{
	int operation = (int)call->arguments[1] & FUTEX_CMD_MASK;

	if (call->number == SYS_futex)
		return call->arguments[3] &&
		       (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET);
	if (call->number == SYS_clock_nanosleep)
		return !(call->arguments[1] & TIMER_ABSTIME);
	return find(resumed_by_kernel, ARRAY_SIZE(resumed_by_kernel), call->number);
}

bool wait_next_noted(size_t *position, int64_t *number)
{
	while (*position < ARRAY_SIZE(restartable)) {
		const struct restartable *kind = &restartable[(*position)++];

		*number = kind->number;
		if (kind->form != TIMEOUT_NONE)
			return true;
	}
	return false;
}

/* ---- Deadlines ---- */

static uint64_t nanoseconds(int64_t seconds, int64_t rest)
{
	return seconds < 0 || seconds > INT32_MAX
		       ? NO_TIMEOUT
		       : (uint64_t)seconds * NS_PER_SECOND + (uint64_t)rest;
}

static uint64_t read_timespec(const struct address_space *space, uint64_t address)
{
	struct timespec time;

	if (!address || !address_space_read(space, address, &time, sizeof(time)))
		return NO_TIMEOUT;
	return nanoseconds(time.tv_sec, time.tv_nsec);
}

static int socket_option(const struct restartable *kind)
{
	return kind->form == TIMEOUT_SEND ? SO_SNDTIMEO : SO_RCVTIMEO;
}

static uint64_t socket_timeout(const struct thread *thread, uint64_t fd, int option)
{
	AUTO_CLOSE int copy = thread_copy_fd(thread, (int)fd);
	struct timeval time;
	socklen_t size = sizeof(time);

	if (getsockopt(copy, SOL_SOCKET, option, &time, &size) < 0 ||
	    (!time.tv_sec && !time.tv_usec))
		return NO_TIMEOUT;
	return nanoseconds(time.tv_sec, time.tv_usec * 1000);
}

static uint64_t timeout_of(const struct thread *thread, const struct restartable *kind,
			   const struct system_call *call)
{
	uint64_t argument = call->arguments[kind->argument], pointer;

	switch (kind->form) {
	case TIMEOUT_MILLISECONDS:
		return (int)argument < 0 ? NO_TIMEOUT : (uint32_t)argument * NS_PER_MS;
	case TIMEOUT_TIMESPEC:
		return read_timespec(thread->space, argument);
	case TIMEOUT_RECEIVE:
	case TIMEOUT_SEND:
		return socket_timeout(thread, argument, socket_option(kind));
	case TIMEOUT_URING:
		if ((call->arguments[3] & (URING_EXTENDED_ARGUMENT | URING_OTHER_TIMERS)) ==
			    URING_EXTENDED_ARGUMENT &&
		    address_space_read(thread->space,
				       argument + offsetof(struct uring_wait, timeout), &pointer,
				       sizeof(pointer)))
			return read_timespec(thread->space, pointer);
		return NO_TIMEOUT;
	default:
		return NO_TIMEOUT;
	}
}

/* A Unix socket has not begun to connect while it waits, and says so. */
int64_t wait_timed_out_result(const struct thread *thread, const struct system_call *call)
{
	sa_family_t family;

	if (call->number == SYS_connect &&
	    address_space_read(thread->space, call->arguments[1], &family, sizeof(family)) &&
	    family == AF_UNIX)
		return -EAGAIN;
	return kind_of(call->number)->timed_out;
}

static bool has_filter(const struct thread *thread)
{
	struct status status;

	return thread->sandbox ||
	       (thread->space->work & WORK_ATTACH && status_read(thread->tid, &status, NULL) == 0 &&
		status.seccomp_mode);
}

void wait_sample(struct thread *thread)
{
	if (thread->state != THREAD_RUNNING || thread->wait.deadline ||
	    monotonic_ns() - thread->resumed_at < JUST_RESUMED)
		return;

	int64_t number = sleep_system_call(thread->tid);

	if (number == 0 || wait_can_restart(number) || (kind_of(number) && has_filter(thread)))
		sleep_sample(thread->tid, &thread->asleep);
}

/*
 * If the thread that made the child cannot take the signal at once, the kernel wakes another.
 * Should the first then get to the signal before it, the other's wait would fail with no stop for
 * us to see. So they are all made to stop.
 */
void wait_before_reaping(struct monitor *monitor, const struct process *child)
{
	struct thread *parent = map_get(&monitor->threads, (uint64_t)child->parent_tid);
	struct status status;

	if (!parent || status_read(parent->tid, &status, NULL) < 0 ||
	    (status.caught | status.blocked | status.ignored) & signal_bit(SIGCHLD))
		return;
	if (parent->process->thread_count > 1 &&
	    (status.state != 'S' || monotonic_ns() - parent->resumed_at < SETTLED))
		stop_world(parent->space, WORK_HANDLERS);
	else
		wait_sample(parent);
}

/* The counter's rate is measured over the life of the space, in which the note was left. */
static uint64_t time_of(const struct address_space *space, uint64_t ticks)
{
	if (!space->monitor->settings.use_counter)
		return ticks;

	uint64_t now_ticks = counter_read(), now = monotonic_ns();
	double rate = (double)(now - space->epoch.time) / (double)(now_ticks - space->epoch.ticks);

	return now - (uint64_t)((double)(now_ticks - MIN(ticks, now_ticks)) * rate);
}

/* Its timeout is a point in time, or processor time, so a repeated call can be left to end itself.
 */
static bool keeps_own_time(const struct system_call *call)
{
	int clock = (int)call->arguments[0];

	if (call->number == SYS_futex)
		return ((int)call->arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAIT;
	return call->number == SYS_clock_nanosleep &&
	       (clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID);
}

/* As in sleep(), where the kernel has written what is left over what was asked for. */
static bool counts_down(const struct system_call *call)
{
	return (call->number == SYS_nanosleep && call->arguments[0] == call->arguments[1]) ||
	       (call->number == SYS_clock_nanosleep && call->arguments[2] == call->arguments[3]);
}

/* Go interrupts its own threads all the time. No hook fits the wrapper of its later releases. */
static bool is_poll_of_go(const struct thread *thread, const struct system_call *call)
{
	const struct module *module =
		modules_find(thread->space, registers_call_address(&thread->registers));

	return call->number == SYS_epoll_pwait && module && module->file &&
	       object_is_go(module->file->object);
}

bool wait_find_deadline(struct thread *thread, const struct system_call *call, uint64_t *out)
{
	uint64_t timeout = timeout_of(thread, kind_of(call->number), call), began;

	*out = 0;
	if (timeout == NO_TIMEOUT || keeps_own_time(call))
		return true;
	if (!counts_down(call) && syscall_hooks_wait_began(thread, &began)) {
		began = time_of(thread->space, began);
	} else if (counts_down(call) || !sleep_began(thread->tid, &thread->asleep, &began)) {
		if (is_poll_of_go(thread, call))
			return false;
		began = monotonic_ns();
	}
	*out = began + timeout;
	return true;
}

/* ---- Leaving a thread in its wait ---- */

struct paths {
	uint64_t addresses[MOST_INSTRUCTIONS];
	size_t count;
};

static bool add_path(struct paths *paths, uint64_t address)
{
	for (size_t i = 0; i < paths->count; i++)
		if (paths->addresses[i] == address)
			return true;
	if (paths->count == MOST_INSTRUCTIONS)
		return false;
	paths->addresses[paths->count++] = address;
	return true;
}

/* A runtime's wrappers are compiled apart from whatever they call, and from whatever calls them. */
static bool is_in_runtime(struct address_space *space, const struct module *module,
			  const struct instruction *call)
{
	/* Only a runtime has one for any call, which gives it away in a static program. */
	vec_each(site, &syscall_hooks_of(space, module)->all)
		if (site->number == ANY_CALL &&
		    module->load_bias + site->call_end == call->address + call->length)
			return true;
	return object_is_go(module->file->object) ||
	       (space->loader.is_libc && module == modules_find(space, space->loader.hook)) ||
	       object_is_named(module->file->object, "libc.");
}

/* If the function sets the register itself, no caller can count on it. */
static bool is_set_before(struct address_space *space, const struct module *module,
			  uint64_t call_address, uint16_t number)
{
	struct instruction instruction;
	struct code_range function;
	bool writes = false;

	if (!object_code_range(module->file->object, call_address - module->load_bias, &function))
		return false;
	for (uint64_t at = module->load_bias + function.start;
	     !writes && at < call_address && address_space_decode(space, at, &instruction);
	     at += instruction.length)
		decode_result_use(space->monitor->registry.decoder, &instruction, number, &writes);
	return writes;
}

/*
 * The kernel keeps a call's arguments in their registers, and inline code can rely on that. So can
 * a compiler that sees which registers a function leaves alone, even across its call and return.
 */
static bool is_unused_after(struct address_space *space, const struct instruction *call,
			    uint16_t number)
{
	const struct module *module = modules_find(space, call->address);
	bool ends_at_call = module && module->file && is_in_runtime(space, module, call);
	bool ends_at_return = ends_at_call || (module && module->file &&
					       is_set_before(space, module, call->address, number));
	struct paths paths = {{call->address + call->length}, 1};
	struct instruction next;
	bool writes;

	for (size_t i = 0; i < paths.count; i++) {
		if (!address_space_decode(space, paths.addresses[i], &next))
			return false;

		enum register_use use =
			decode_result_use(space->monitor->registry.decoder, &next, number, &writes);

		bool is_call =
			next.kind == INSTRUCTION_CALL || next.kind == INSTRUCTION_CALL_INDIRECT;

		if (use == REGISTER_READ || use == REGISTER_USE_UNKNOWN ||
		    next.kind == INSTRUCTION_SYSTEM_CALL ||
		    next.kind == INSTRUCTION_JUMP_INDIRECT || (is_call && !ends_at_call) ||
		    (next.kind == INSTRUCTION_RETURN && !ends_at_return))
			return false;
		if (use == REGISTER_REPLACED || is_call || next.kind == INSTRUCTION_RETURN ||
		    next.kind == INSTRUCTION_HALT)
			continue;
		if ((next.target && !add_path(&paths, next.target)) ||
		    (next.kind != INSTRUCTION_JUMP &&
		     !add_path(&paths, next.address + next.length)))
			return false;
	}
	return true;
}

/* The program's own timeout is not ours to change, so the kernel gets a copy below the stack. */
static void shorten_argument(struct thread *thread, const struct restartable *kind,
			     uint64_t argument, uint64_t left)
{
	struct address_space *space = thread->space;
	struct {
		struct timespec timeout;
		struct uring_wait uring;
	} copy = {.timeout = {(time_t)(left / NS_PER_SECOND), (long)(left % NS_PER_SECOND)}};
	uint64_t place = align_down(registers_sp(&thread->registers) - BELOW_RED_ZONE, 16);
	struct instruction call;

	if (!address_space_decode(space, thread->wait.call_address, &call) ||
	    !is_unused_after(space, &call, call_argument_register(kind->argument)) ||
	    (kind->form == TIMEOUT_URING &&
	     !address_space_read(space, argument, &copy.uring, sizeof(copy.uring))))
		return;
	copy.uring.timeout = place;
	if (kind->form == TIMEOUT_MILLISECONDS)
		argument = (left + NS_PER_MS - 1) / NS_PER_MS;
	else if (address_space_write(space, place, &copy, sizeof(copy)))
		argument = kind->form == TIMEOUT_URING ? place + sizeof(copy.timeout) : place;
	registers_set_argument(thread_edit_registers(thread), kind->argument, argument);
}

static void detach(struct thread *thread)
{
	thread_flush_registers(thread);
	ptrace(PTRACE_DETACH, thread->tid, NULL, NULL);
}

static bool get_timeout(int fd, int option, struct timeval *out)
{
	return getsockopt(fd, SOL_SOCKET, option, out, &(socklen_t){sizeof(*out)}) == 0;
}

/*
 * A call reads the socket's timeout once, at its start, so it is only short until then. The thread
 * must not come to its next call meanwhile: it is given a moment to sleep at the least, and a
 * socket that is ready is left alone.
 */
static void detach_with_socket(struct thread *thread, int fd, int option, uint64_t left)
{
	AUTO_CLOSE int copy = thread_copy_fd(thread, fd);
	struct pollfd ready = {copy, option == SO_RCVTIMEO ? POLLIN : POLLOUT, 0};
	uint64_t span = MAX(left, SHORTEST_WAIT);
	struct timeval own, now,
		rest = {(time_t)(span / NS_PER_SECOND), (suseconds_t)(span % NS_PER_SECOND / 1000)};
	bool is_short = poll(&ready, 1, 0) == 0 && get_timeout(copy, option, &own) &&
			setsockopt(copy, SOL_SOCKET, option, &rest, sizeof(rest)) == 0;
	uint64_t patience_ends = monotonic_ns() + SLEEP_PATIENCE;

	if (is_short)
		get_timeout(copy, option, &rest); /* as the kernel has rounded it */
	detach(thread);
	while (is_short && stat_state(thread->tid) == 'R' && monotonic_ns() < patience_ends)
		sched_yield();
	if (is_short && get_timeout(copy, option, &now) && timercmp(&now, &rest, ==))
		setsockopt(copy, SOL_SOCKET, option, &own, sizeof(own));
}

static bool is_about_to_wait(struct thread *thread)
{
	const struct registers *registers = thread_registers(thread);

	return registers && !thread->group_stopped &&
	       thread->wait.call_address == (registers_will_restart(registers)
						     ? registers_call_address(registers)
						     : registers_pc(registers));
}

void wait_detach(struct thread *thread)
{
	const struct restartable *kind = kind_of(thread->wait.number);
	uint64_t now = monotonic_ns(), left = MAX(thread->wait.deadline, now) - now;
	struct system_call call;

	if (!is_about_to_wait(thread)) {
		detach(thread);
		return;
	}
	registers_system_call(&thread->registers, &call);
	/* So a busy thread, which could come to its next call at once, is left as it is. */
	if (timeout_of(thread, kind, &call) < left + SHORTEST_WAIT) {
		detach(thread);
	} else if (kind->form == TIMEOUT_RECEIVE || kind->form == TIMEOUT_SEND) {
		detach_with_socket(thread, (int)call.arguments[0], socket_option(kind), left);
	} else {
		shorten_argument(thread, kind, call.arguments[kind->argument], left);
		detach(thread);
	}
}
