#include "monitor/signal/wait_detach.h"

#include <poll.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "elf/eh_frame.h"
#include "elf/go.h"
#include "monitor/patch/syscall_hooks.h"
#include "monitor/signal/timed_waits.h"
#include "proc/stat.h"

/* A wait may end this much late, since mending less is not worth the risk. */
#define SHORTEST_WAIT (15 * NS_PER_MS)

#define BELOW_RED_ZONE 256

#define MOST_INSTRUCTIONS 96

#define SLEEP_PATIENCE (100 * NS_PER_MS)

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

/*
 * Whether the call is in a wrapper of libc's or of Go's. Those are compiled apart from whatever
 * they call, and from whatever calls them.
 */
static bool is_in_runtime(struct address_space *space, const struct module *module,
			  const struct instruction *call)
{
	/* Only libc has a wrapper for any call, which gives it away in a static program. */
	vec_each(site, &syscall_hooks_of(space, module)->all)
		if (site->number == ANY_CALL &&
		    module->load_bias + site->call_end == call->address + call->length)
			return true;
	return object_is_go(module->file->object) ||
	       (space->loader.is_libc &&
		module == address_space_module(space, space->loader.hook)) ||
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
 * Whether the argument's register may be changed. The kernel keeps a call's arguments in their
 * registers, and inline code can rely on that. So can a compiler that sees which registers a
 * function leaves alone, even across its call and return.
 */
static bool is_unused_after(struct address_space *space, const struct instruction *call,
			    uint16_t number)
{
	const struct module *module = address_space_module(space, call->address);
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
static void shorten_argument(struct thread *thread, const struct wait_kind *kind, uint64_t argument,
			     uint64_t left)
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

static bool get_timeout(int fd, int option, struct timeval *out)
{
	return getsockopt(fd, SOL_SOCKET, option, out, &(socklen_t){sizeof(*out)}) == 0;
}

/*
 * A call reads its socket's timeout once, at its start, so the timeout is shortened only until
 * then. The thread must not come to its next call meanwhile. So it is given a moment to sleep at
 * the least, and a socket that is ready is left alone.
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
	thread_detach(thread);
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
	const struct wait_kind *kind = wait_kind_of(thread->wait.number);
	uint64_t now = monotonic_ns(), left = MAX(thread->wait.deadline, now) - now;
	struct system_call call;

	if (!is_about_to_wait(thread)) {
		thread_detach(thread);
		return;
	}
	registers_system_call(&thread->registers, &call);
	/*
	 * A wait that has barely begun is left as it is, as a busy thread could come to its next
	 * call.
	 */
	if (wait_timeout_of(thread, kind, &call) < left + SHORTEST_WAIT) {
		thread_detach(thread);
	} else if (kind->form == TIMEOUT_RECEIVE || kind->form == TIMEOUT_SEND) {
		detach_with_socket(thread, (int)call.arguments[0], wait_socket_option(kind), left);
	} else {
		shorten_argument(thread, kind, call.arguments[kind->argument], left);
		thread_detach(thread);
	}
}
