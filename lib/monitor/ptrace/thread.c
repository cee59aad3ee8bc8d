#include "monitor/ptrace/thread.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "monitor/patch/position.h"
#include "monitor/ptrace/reports.h"
#include "monitor/ring/rings.h"
#include "monitor/seccomp/sandbox.h"
#include "monitor/signal/partial_io.h"
#include "proc/status.h"

/* A stop and a death, of the thread and of a child that it has not reported yet. */
#define REPORTS_PER_THREAD 4

struct process *process_new(struct monitor *monitor, pid_t pid)
{
	struct process *process = calloc(1, sizeof(*process));
	struct status status = {0};

	if (!process || !map_put(&monitor->processes, (uint64_t)pid, process)) {
		free(process);
		return NULL;
	}
	process->pid = pid;
	process->other_namespace = status_read(pid, &status, NULL) < 0 || status.own_pid != pid;
	process->parent_tid = status.parent;
	return process;
}

void process_free_if_empty(struct monitor *monitor, struct process *process)
{
	if (process && process->thread_count == 0)
		free(map_remove(&monitor->processes, (uint64_t)process->pid));
}

struct thread *thread_new(struct address_space *space, struct process *process, pid_t tid)
{
	struct thread *thread = malloc(sizeof(*thread));

	/* A report that found no room would leave its thread stopped for ever. */
	if (!thread || !vec_reserve(&space->threads, 1) ||
	    !vec_reserve(&space->monitor->backlog,
			 REPORTS_PER_THREAD * (space->monitor->threads.count + 1)) ||
	    !map_put(&space->monitor->threads, (uint64_t)tid, thread)) {
		free(thread);
		return NULL;
	}
	*thread = (struct thread){.tid = tid, .process = process, .space = space};
	space->threads.items[space->threads.count++] = thread;
	process->thread_count++;
	return thread;
}

void thread_forget(struct thread *thread)
{
	struct address_space *space = thread->space;

	thread->state = THREAD_EXITING;
	rings_remove_thread(thread);
	sandbox_forget(thread);
	map_remove(&space->monitor->threads, (uint64_t)thread->tid);
	vec_remove_value(&space->threads, thread);
	thread->process->thread_count--;
	free(thread);
}

void thread_free(struct thread *thread)
{
	struct address_space *space = thread->space;
	struct process *process = thread->process;

	thread_forget(thread);
	process_free_if_empty(space->monitor, process);
	if (space->threads.count == 0)
		address_space_free(space);
}

void thread_stopped(struct thread *thread, int status)
{
	int event = status >> 16, signal = WSTOPSIG(status);

	thread->state = THREAD_STOPPED;
	thread->has_registers = thread->registers_changed = false;
	thread->at_event_stop = event == PTRACE_EVENT_STOP;
	thread->in_signal_code = thread->at_event_stop || (event == 0 && signal != SYSCALL_STOP);
	if (thread->at_event_stop)
		thread->group_stopped = signal != SIGTRAP;
}

const struct registers *thread_registers(struct thread *thread)
{
	if (!thread->has_registers)
		thread->has_registers = registers_get(thread->tid, &thread->registers) == 0;
	return thread->has_registers ? &thread->registers : NULL;
}

struct registers *thread_edit_registers(struct thread *thread)
{
	thread->registers_changed = thread_registers(thread);
	return &thread->registers;
}

void thread_flush_registers(struct thread *thread)
{
	if (thread->registers_changed)
		registers_set(thread->tid, &thread->registers);
	thread->registers_changed = false;
}

int64_t thread_next_call(struct thread *thread)
{
	struct memory memory = address_space_memory(thread->space);

	return thread_registers(thread) ? registers_next_call(&thread->registers, &memory) : -1;
}

bool thread_get_mask(const struct thread *thread, uint64_t *mask)
{
	return ptrace(PTRACE_GETSIGMASK, thread->tid, sizeof(*mask), mask) == 0;
}

void thread_set_mask(const struct thread *thread, uint64_t mask)
{
	ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof(mask), &mask);
}

int thread_copy_fd(const struct thread *thread, int fd)
{
	AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, thread->process->pid, 0);

	return (int)syscall(SYS_pidfd_getfd, process, fd, 0);
}

bool thread_is_kernel_worker(struct thread *thread)
{
	return thread_registers(thread) && !registers_pc(&thread->registers) &&
	       !registers_sp(&thread->registers);
}

bool signal_is_fault(const siginfo_t *info)
{
	int signal = info->si_signo;

	return info->si_code > 0 && (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL ||
				     signal == SIGFPE || signal == SIGTRAP);
}

void thread_interrupt(const struct thread *thread)
{
	ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL);
}

/*
 * An interrupt is reported ahead of a signal that is already queued. If that signal is a
 * breakpoint's trap, a fault in our code or the doorbell, it has to be taken while we still know
 * what it means.
 */
static bool has_signal_of_ours(struct thread *thread)
{
	siginfo_t queued[32];
	struct __ptrace_peeksiginfo_args range = {.nr = ARRAY_SIZE(queued)};
	uint64_t mask;

	if (!thread->space->armed.patches.count || !thread_get_mask(thread, &mask))
		return false;

	bool rang = position_doorbell(thread) == DOORBELL_RUNG;

	for (long count; (count = ptrace(PTRACE_PEEKSIGINFO, thread->tid, &range, queued)) > 0;
	     range.off += (uint64_t)count) {
		for (long i = 0; i < count; i++) {
			int signal = queued[i].si_signo;

			if (!(mask & signal_bit(signal)) &&
			    (signal == SIGTRAP || signal_is_fault(&queued[i]) ||
			     (rang && signal == DOORBELL_SIGNAL)))
				return true;
		}
	}
	return false;
}

void thread_resume(struct thread *thread, int signal)
{
	bool watched = thread->loading || thread->space->loader.silent || thread->wait.deadline ||
		       thread->retry.patience || thread->last_call.state != CALL_UNKNOWN ||
		       thread->hooked.patience || thread->hooked.rule;
	int request = watched ? PTRACE_SYSCALL : PTRACE_CONT;
	bool holding = thread->space->holding;

	if (thread->in_signal_code && (!holding || signal))
		partial_io_continue(thread, signal);
	thread_flush_registers(thread);
	if (holding && !signal && thread->in_signal_code) {
		if (!has_signal_of_ours(thread)) {
			thread->state = THREAD_PARKED;
			return;
		}
	} else if (!holding && thread->group_stopped && thread->at_event_stop) {
		request = PTRACE_LISTEN;
	} else if (holding || thread->group_stopped) {
		thread_interrupt(thread); /* again, since any stop cancels one that is pending */
	}
	thread->state = THREAD_RUNNING;
	thread->asleep = (struct sleep_sample){0};
	thread->resumed_at = monotonic_ns();
	ptrace((enum __ptrace_request)request, thread->tid, NULL, as_pointer((uint64_t)signal));
}

static bool await_stop(struct thread *thread, int *status)
{
	struct monitor *monitor = thread->space->monitor;

	if (!reports_wait_for(monitor, thread->tid, status))
		return false;
	if (!WIFSTOPPED(*status) || *status >> 16 == PTRACE_EVENT_EXIT) {
		reports_defer(monitor, thread->tid, *status);
		return false;
	}
	thread_stopped(thread, *status);
	return true;
}

bool thread_run(struct thread *thread, int request, int signal, int *status)
{
	thread_flush_registers(thread);
	/* One that was killed while stopped may be at its exit event, which we may have seen. */
	if (thread->state == THREAD_EXITING)
		return false;
	thread->state = THREAD_RUNNING;
	return !reports_have(thread->space->monitor, thread->tid) &&
	       ptrace((enum __ptrace_request)request, thread->tid, NULL,
		      as_pointer((uint64_t)signal)) == 0 &&
	       await_stop(thread, status);
}

bool thread_run_to(struct thread *thread, int request, bool want_event_stop)
{
	int status, signal = 0;

	for (;;) {
		if (want_event_stop)
			thread_interrupt(thread);
		if (!thread_run(thread, request, signal, &status))
			return false;
		if (want_event_stop ? thread->at_event_stop : WSTOPSIG(status) == SYSCALL_STOP)
			return true;
		signal = thread->in_signal_code && !thread->at_event_stop ? WSTOPSIG(status) : 0;
	}
}

bool thread_stop_again(struct thread *thread)
{
	int status;

	thread_interrupt(thread);
	return thread->state == THREAD_RUNNING && await_stop(thread, &status);
}
