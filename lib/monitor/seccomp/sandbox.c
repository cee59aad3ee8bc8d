#include "monitor/seccomp/sandbox.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/shortage.h"
#include "monitor/ptrace/stop_world.h"
#include "monitor/seccomp/filter.h"
#include "monitor/seccomp/filter_origin.h"
#include "monitor/seccomp/precedents.h"
#include "proc/status.h"

static const char dispatches[] = "the process turns system calls into signals, as Wine does";
static const char is_strict[] = "the process is in seccomp's strict mode";

enum layer_kind {
	LAYER_READ,	/* one filter */
	LAYER_OUTER,	/* all filters so far: they are unread, and were there at an exec */
	LAYER_UNKNOWN,	/* all filters so far: some are unread, and may be the program's own */
	LAYER_DISPATCH, /* no filter, but syscall user dispatch */
};

struct sandbox {
	size_t users;
	struct sandbox *older;
	enum layer_kind kind;
	uint32_t count; /* the filters so far; 0 where the kernel does not say */
	struct seccomp_filter filter;
	bool was_forked_under;
	struct map trials; /* whether a call was allowed, by trial_key() */
};

/* ---- The chain ---- */

static struct sandbox *share(struct sandbox *sandbox)
{
	if (sandbox)
		sandbox->users++;
	return sandbox;
}

void sandbox_release(struct sandbox *sandbox)
{
	while (sandbox && --sandbox->users == 0) {
		struct sandbox *older = sandbox->older;

		free(sandbox->filter.program);
		map_free(&sandbox->trials);
		free(sandbox);
		sandbox = older;
	}
}

static void replace(struct thread *thread, struct sandbox *reference)
{
	sandbox_release(thread->sandbox);
	thread->sandbox = reference;
}

void sandbox_forget(struct thread *thread)
{
	replace(thread, NULL);
}

/* Takes over the layer's filter, even on failure. */
static bool push(struct sandbox **chain, struct sandbox layer)
{
	struct sandbox *top = malloc(sizeof(*top));

	if (!top) {
		free(layer.filter.program);
		return false;
	}
	*top = layer;
	top->users = 1;
	top->older = *chain;
	*chain = top;
	return true;
}

static uint32_t count_of(const struct sandbox *sandbox)
{
	return sandbox ? sandbox->count : 0;
}

/* The newest layer that stands for unread filters speaks for the older ones too. */
static struct sandbox *unread_layer(const struct thread *thread)
{
	struct sandbox *layer = thread->sandbox;

	while (layer && layer->kind != LAYER_OUTER && layer->kind != LAYER_UNKNOWN)
		layer = layer->older;
	return layer;
}

/* Syscall user dispatch ends at a clone and at an exec. */
struct sandbox *sandbox_inherit(const struct thread *thread)
{
	struct sandbox *layer = thread->sandbox;

	while (layer && layer->kind == LAYER_DISPATCH)
		layer = layer->older;
	return share(layer);
}

/* ---- Filters that came unseen ---- */

static bool read_installed(struct thread *thread)
{
	struct sandbox *chain = NULL, layer = {.kind = LAYER_READ};

	while (seccomp_read_installed(thread->tid, layer.count++, &layer.filter) &&
	       push(&chain, layer))
		continue;
	if (errno != ENOENT || !chain) {
		sandbox_release(chain);
		return false;
	}
	replace(thread, chain);
	return true;
}

/* Threads differ only by filters that their program has added. */
static struct sandbox *outer_of_sibling(const struct thread *thread, uint32_t count)
{
	vec_each(other, &thread->space->threads) {
		struct sandbox *layer = (*other)->sandbox;

		if ((*other)->process == thread->process && layer && layer->kind == LAYER_OUTER &&
		    layer->count == count)
			return layer;
	}
	return NULL;
}

static bool add_unread(struct thread *thread, const struct status *status, bool at_exec)
{
	const struct address_space *space = thread->space;
	struct sandbox *shared = outer_of_sibling(thread, status->seccomp_filters);

	if (shared) {
		replace(thread, share(shared));
		return true;
	}

	bool is_outer = at_exec || (!thread->sandbox && !space->monitor->settings.trust_seccomp &&
				    !filter_may_be_own(space, status));

	return push(&thread->sandbox,
		    (struct sandbox){.kind = is_outer ? LAYER_OUTER : LAYER_UNKNOWN,
				     .count = status->seccomp_filters});
}

/* A filter is never removed, so the chain is whole as long as the kernel's count is its own. */
static int catch_up(struct thread *thread, bool at_exec, struct error *err)
{
	struct status status;
	int result = thread_status(thread, &status, err);

	if (result < 0 || status.seccomp_mode == SECCOMP_MODE_DISABLED)
		return result;
	if (status.seccomp_mode != SECCOMP_MODE_FILTER)
		return fail(err, EPERM, "%s", is_strict);
	if (status.seccomp_filters && status.seccomp_filters == count_of(thread->sandbox))
		return 0;
	shortage_watch();
	if (read_installed(thread))
		return 0;
	result = shortage_check("cannot check the process for a seccomp filter", err);
	/* Before Linux 5.9 there is no count, and only the hooks tell of a new filter. */
	if (result < 0 || (!status.seccomp_filters && thread->sandbox))
		return result;
	return add_unread(thread, &status, at_exec) ? 0 : fail_memory(err);
}

int sandbox_refresh(struct thread *thread, struct error *err)
{
	if (seccomp_has_dispatch(thread->tid))
		return fail(err, EPERM, "%s", dispatches);
	return catch_up(thread, false, err);
}

void sandbox_on_exec(struct thread *thread, bool launched)
{
	struct error err;
	int result = catch_up(thread, true, &err);
	struct sandbox *unread = unread_layer(thread);

	if (result == 0 && unread && unread->kind == LAYER_UNKNOWN &&
	    !push(&thread->sandbox,
		  (struct sandbox){.kind = LAYER_OUTER, .count = count_of(thread->sandbox)}))
		result = fail_memory(&err);
	if (is_shortage(result))
		host_warn_of(&thread->monitor->host, thread->process->pid, &err,
			     "some sites may be refused");
	/* A command adds no filter between the host's fork and its exec. */
	if (result == 0 && unread && launched)
		unread_layer(thread)->was_forked_under = true;
}

/* ---- Verdicts ---- */

/* Filters look at flags and options, which stay the same from one of our calls to the next. */
static uint64_t trial_key(const struct system_call *call)
{
	static const struct {
		int64_t number;
		uint8_t varying; /* a bit for each address, size or descriptor */
	} calls[] = {
		{SYS_mmap, 0x33},	  {SYS_mremap, 0x17},	    {SYS_mprotect, 0x03},
		{SYS_madvise, 0x03},	  {SYS_munmap, 0x03},	    {SYS_munlock, 0x03},
		{SYS_memfd_create, 0x01}, {SYS_rt_sigaction, 0x06}, {SYS_close, 0x01},
		{SYS_wait4, 0x01},
	};
	struct system_call key = *call;

	key.result = 0;
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		for (size_t j = 0; calls[i].number == call->number && j < SYSCALL_ARGUMENTS; j++)
			if (calls[i].varying >> j & 1)
				key.arguments[j] = 0;
	return hash_bytes(0, &key, sizeof(key));
}

enum sandbox_verdict sandbox_judge(const struct thread *thread, const struct system_call *call,
				   uint64_t pc)
{
	const struct sandbox *unread = unread_layer(thread);
	size_t allowed;

	for (const struct sandbox *layer = thread->sandbox; layer; layer = layer->older)
		if (layer->kind == LAYER_DISPATCH ||
		    (layer->kind == LAYER_READ && !seccomp_allows(&layer->filter, call, pc)))
			return SANDBOX_FORBIDS;
	if (!unread || thread->monitor->settings.trust_seccomp)
		return SANDBOX_ALLOWS;
	if (unread->kind == LAYER_UNKNOWN)
		return SANDBOX_UNKNOWN;
	if (map_get_index(&unread->trials, trial_key(call), &allowed))
		return allowed ? SANDBOX_ALLOWS : SANDBOX_FORBIDS;
	return precedent_for_call(thread, call) ? SANDBOX_ALLOWS : SANDBOX_UNTRIED;
}

bool sandbox_forbids_any(const struct address_space *space, const int64_t *numbers, size_t count)
{
	vec_each(thread, &space->threads)
		for (size_t i = 0; (*thread)->sandbox && i < count; i++)
			if (sandbox_judge(*thread, &(struct system_call){.number = numbers[i]},
					  space->rescue.start) == SANDBOX_FORBIDS)
				return true;
	return false;
}

void sandbox_remember(struct thread *thread, const struct system_call *call, bool allowed)
{
	if (!map_put_index(&unread_layer(thread)->trials, trial_key(call), allowed))
		monitor_out_of_memory(thread->monitor);
}

bool sandbox_shares_trials(const struct thread *thread, const struct thread *other)
{
	return unread_layer(thread) == unread_layer(other);
}

int64_t sandbox_proven_clone(const struct thread *thread)
{
	const struct sandbox *unread = unread_layer(thread);

	return unread->was_forked_under ? SYS_clone : precedent_for_clone(thread, unread->count);
}

bool sandbox_may_restart(struct thread *thread)
{
	const struct system_call restart = {.number = SYS_restart_syscall};

	if (catch_up(thread, false, NULL) < 0 || !thread_registers(thread))
		return true;

	enum sandbox_verdict verdict =
		sandbox_judge(thread, &restart, registers_pc(&thread->registers));

	return verdict == SANDBOX_ALLOWS || verdict == SANDBOX_UNTRIED;
}

int sandbox_explain(const struct monitor *monitor, struct error *err)
{
	return fail(err, EPERM,
		    "the process has a seccomp filter, which %s; if it kills for no call that "
		    "tracing makes, use --trust-seccomp",
		    monitor->is_filtered ? "a tracer that has one itself cannot read"
					 : "takes CAP_SYS_ADMIN to read");
}

/* ---- Filters that are installed while we trace ---- */

/* The other threads are stopped at once, and this one before it leaves the kernel. */
static void end_jumps(struct address_space *space, const char *reason)
{
	if (space->limits.no_jumps[0] || space->program.foreign)
		return;
	address_space_forbid_jumps(space, reason);
	if (space->armed.trampolines.count)
		stop_world(space, WORK_REBUILD);
}

static bool allows_trampolines(const struct address_space *space,
			       const struct seccomp_filter *filter)
{
	uint64_t pc = space->arena.chunks.count ? chunk_runtime(space->arena.chunks.items) : 0;
	size_t count;
	const int64_t *numbers = runtime_system_calls(&count);

	for (size_t i = 0; i < count; i++)
		if (!seccomp_allows(filter, &(struct system_call){.number = numbers[i]}, pc))
			return false;

	const struct system_call *questions = runtime_questions(&count);

	for (size_t i = 0; space->limits.questions == QUESTIONS_ALLOWED && i < count; i++)
		if (!seccomp_allows(filter, &questions[i], pc))
			return false;
	return true;
}

/* With TSYNC a filter binds the other threads before this one returns, so we act at the entry. */
static void before_filter(struct thread *thread, uint64_t program_address)
{
	struct seccomp_filter filter;

	/* libseccomp asks what the kernel can do by passing no program. */
	if (!seccomp_read_memory(thread->space, program_address, &filter))
		return;
	catch_up(thread, false, NULL);
	if (!allows_trampolines(thread->space, &filter))
		end_jumps(thread->space, "the process has added a seccomp filter that forbids a "
					 "system call of the trampolines");
	free(filter.program);
}

static void after_filter(struct thread *thread, uint64_t program_address, bool for_all_threads)
{
	struct sandbox layer = {.kind = LAYER_READ, .count = count_of(thread->sandbox) + 1};

	if (!seccomp_read_memory(thread->space, program_address, &layer.filter)) {
		layer.kind = LAYER_UNKNOWN;
		end_jumps(thread->space, "the process has added a seccomp filter that is unread");
	}
	if (!push(&thread->sandbox, layer))
		monitor_out_of_memory(thread->monitor);
	vec_each(other, &thread->space->threads)
		if (for_all_threads && (*other)->process == thread->process)
			replace(*other, share(thread->sandbox));
}

static void on_dispatch(struct thread *thread, bool is_on)
{
	struct sandbox layer = {.kind = LAYER_DISPATCH, .count = count_of(thread->sandbox)};

	replace(thread, sandbox_inherit(thread));
	if (!is_on)
		return;
	if (!push(&thread->sandbox, layer))
		monitor_out_of_memory(thread->monitor);
	end_jumps(thread->space, dispatches);
}

void sandbox_on_system_call(struct thread *thread, const struct system_call *call, bool is_exit)
{
	const uint64_t *arguments = call->arguments;
	bool is_prctl = call->number == SYS_prctl;
	int operation = (int)arguments[0];

	if (is_prctl && operation == SET_USER_DISPATCH && is_exit && call->result == 0)
		on_dispatch(thread, arguments[1] != 0);
	if (is_prctl && operation != PR_SET_SECCOMP)
		return;

	bool sets_strict = is_prctl ? arguments[1] == SECCOMP_MODE_STRICT
				    : operation == SECCOMP_SET_MODE_STRICT;
	bool sets_filter = is_prctl ? arguments[1] == SECCOMP_MODE_FILTER
				    : operation == SECCOMP_SET_MODE_FILTER;
	uint64_t flags = is_prctl ? 0 : arguments[1];
	/* A result above 0 is the listener, or else the thread that TSYNC has failed for. */
	bool succeeded =
		is_exit && (call->result == 0 ||
			    (call->result > 0 && flags & SECCOMP_FILTER_FLAG_NEW_LISTENER));

	if (sets_strict && succeeded)
		end_jumps(thread->space, is_strict);
	else if (sets_filter && !is_exit)
		before_filter(thread, arguments[2]);
	else if (sets_filter && succeeded)
		after_filter(thread, arguments[2], flags & SECCOMP_FILTER_FLAG_TSYNC);
}
