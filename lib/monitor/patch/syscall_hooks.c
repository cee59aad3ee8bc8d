#include "monitor/patch/syscall_hooks.h"

#include <assert.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/cursor.h"
#include "monitor/process/code_copies.h"
#include "monitor/seccomp/sandbox.h"
#include "monitor/signal/timed_waits.h"

/* Older headers lack these. */
#define ARCH_ENABLE_SHADOW_STACK 0x5001
#define SET_SHADOW_STACK_STATUS 75

#define RULE_TESTS (CALL_CASE_TESTS - 1)

/* Here a test's `number` is that of an argument. A test of size 0 is no test. */
struct call_rule {
	int64_t number;
	enum syscall_concern concern;
	struct register_test tests[RULE_TESTS];
};

#define INT_IN(argument, low, high)                 \
	{                                           \
		argument, 0, sizeof(int), low, high \
	}
#define INT_IS(argument, value) INT_IN(argument, value, value)
#define AT_LEAST(argument, low)                            \
	{                                                  \
		argument, 0, sizeof(long), low, UINT64_MAX \
	}
#define HAS_EXEC(argument) INT_IN(argument, PROT_EXEC, PROT_EXEC | PROT_WRITE | PROT_READ)
#define ONLY_EXEC(argument) INT_IN(argument, PROT_EXEC, PROT_EXEC | PROT_READ)
#define HAS_BIT(argument, bit)                   \
	{                                        \
		argument, (bit)-7, 1, 0x80, 0xff \
	}

static const struct call_rule rules[] = {
	{SYS_rt_sigaction, CONCERN_HANDLER, {INT_IS(0, SIGTRAP), AT_LEAST(1, 1)}},
	{SYS_rt_sigaction, CONCERN_HANDLER, {INT_IS(0, SIGBUS), AT_LEAST(1, 1)}},
	{SYS_rt_sigaction, CONCERN_HANDLER, {INT_IS(0, SIGSEGV), AT_LEAST(1, 1)}},
	{SYS_mmap, CONCERN_CODE, {HAS_EXEC(2), INT_IN(4, 0, INT32_MAX)}},
	{SYS_mprotect, CONCERN_CODE, {ONLY_EXEC(2), AT_LEAST(1, SMALLEST_COPY)}},
	{SYS_mremap, CONCERN_CODE, {INT_IS(3, MREMAP_MAYMOVE | MREMAP_FIXED)}},
	{SYS_clone, CONCERN_PTRACE, {HAS_BIT(0, __builtin_ctz(CLONE_UNTRACED))}},
	{SYS_ptrace, CONCERN_PTRACE, {INT_IS(0, PTRACE_TRACEME)}},
	{SYS_ptrace, CONCERN_PTRACE, {INT_IS(0, PTRACE_ATTACH)}},
	{SYS_ptrace, CONCERN_PTRACE, {INT_IS(0, PTRACE_SEIZE)}},
	{SYS_mlockall, CONCERN_MEMORY_LIMIT, {INT_IN(0, MCL_CURRENT, INT32_MAX)}},
	{SYS_setrlimit, CONCERN_MEMORY_LIMIT, {INT_IS(0, RLIMIT_AS)}},
	{SYS_prlimit64, CONCERN_MEMORY_LIMIT, {INT_IS(1, RLIMIT_AS), AT_LEAST(2, 1)}},
	{SYS_seccomp, CONCERN_SECCOMP, {INT_IN(0, 0, 1)}},
	{SYS_prctl, CONCERN_SECCOMP, {INT_IS(0, PR_SET_SECCOMP)}},
	{SYS_prctl, CONCERN_SECCOMP, {INT_IS(0, SET_USER_DISPATCH)}},
	/* Only rings_before_call() cares: we could no longer open the target's descriptors. */
	{SYS_prctl, CONCERN_NONE, {INT_IS(0, PR_SET_DUMPABLE), INT_IS(1, 0)}},
	{SYS_prctl, CONCERN_SHADOW_STACK, {INT_IS(0, SET_SHADOW_STACK_STATUS), AT_LEAST(1, 1)}},
#ifdef SYS_arch_prctl
	{SYS_arch_prctl, CONCERN_SHADOW_STACK, {INT_IS(0, ARCH_ENABLE_SHADOW_STACK)}},
#endif
};

static_assert(ARRAY_SIZE(rules) <= CALL_HOOK_CASES, "a wrapper's hook has a case for each");

static bool test_holds(const struct register_test *test, uint64_t value)
{
	value = extend(value >> test->shift, test->size, false);
	return value >= test->low && value <= test->high;
}

static const struct call_rule *rule_for(const struct system_call *call)
{
	for (const struct call_rule *rule = rules; rule < rules + ARRAY_SIZE(rules); rule++) {
		bool holds = rule->number == call->number;

		for (size_t i = 0; holds && i < RULE_TESTS && rule->tests[i].size; i++)
			holds = test_holds(&rule->tests[i], call->arguments[rule->tests[i].number]);
		if (holds)
			return rule;
	}
	return NULL;
}

enum syscall_concern syscall_hooks_concern(const struct system_call *call)
{
	const struct call_rule *rule = rule_for(call);

	return rule ? rule->concern : CONCERN_NONE;
}

/* ---- Arming ---- */

static bool has_rule(int64_t number)
{
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		if (rules[i].number == number)
			return true;
	return false;
}

static bool is_wanted(int64_t number)
{
	int64_t wait;

	for (size_t i = 0; wait_next_noted(&i, &wait);)
		if (wait == number)
			return true;
	return has_rule(number) || number == SYS_rt_sigprocmask;
}

static bool is_wanted_in_loader(int64_t number)
{
	return number == SYS_close || is_wanted(number);
}

bool syscall_hooks_search(struct decoded_file *decoded)
{
	return decoded->calls.searched ||
	       syscall_sites_find(&decoded->calls, decoded->object, decoded->decoder,
				  object_is_named(decoded->object, GLIBC_LOADER)
					  ? is_wanted_in_loader
					  : is_wanted);
}

const struct syscall_sites *syscall_hooks_of(struct address_space *space,
					     const struct module *module)
{
	static const struct syscall_sites none;
	struct file *file = module->file;

	/* Beside a kernel backend, a hook could lie where that wants a uprobe. */
	if (!file || space->monitor->mode.assisting)
		return &none;
	if (!syscall_hooks_search(&file->decoded))
		monitor_out_of_memory(space->monitor);
	return &file->decoded.calls;
}

bool syscall_hook_may_trap(const struct syscall_site *site, const struct object *object)
{
	/*
	 * In libc that would stop every fork. The sanitizers, which make untraced clones, bypass
	 * it.
	 */
	if (site->number == SYS_clone && object_is_named(object, "libc."))
		return false;
	return has_rule(site->number);
}

/* Returns NULL if the site never makes that call. */
static struct call_case *add_case(struct call_cases *cases, const struct syscall_site *site,
				  int64_t number)
{
	if ((site->number != ANY_CALL && site->number != number) || cases->count == CALL_HOOK_CASES)
		return NULL;

	struct call_case *added = &cases->items[cases->count++];

	added->count = 0;
	if (site->number == ANY_CALL)
		added->tests[added->count++] =
			(struct register_test)INT_IS(call_number_register(), (uint64_t)number);
	return added;
}

/* An argument that is not in its register yet cannot rule the call out. */
static void find_stops(const struct syscall_site *site, struct call_cases *out)
{
	out->count = 0;
	for (const struct call_rule *rule = rules; rule < rules + ARRAY_SIZE(rules); rule++) {
		struct call_case *added = add_case(out, site, rule->number);

		for (size_t i = 0; added && i < RULE_TESTS && rule->tests[i].size; i++) {
			struct register_test test = rule->tests[i];

			if (!(site->settled >> test.number & 1))
				continue;
			test.number = call_argument_register(test.number);
			added->tests[added->count++] = test;
		}
	}
}

/* These only matter under the rescue handler; see signal/signal_calls.h. */
static void find_signal_calls(const struct syscall_site *site, struct syscall_hook *out)
{
	out->actions.count = out->masks.count = 0;
	out->is_which_settled = site->settled & 1;
	out->is_set_settled = site->settled >> 1 & 1;
	add_case(&out->masks, site, SYS_rt_sigprocmask);
	add_case(&out->actions, site, SYS_rt_sigaction);
}

/* A hook's note counts only for the call that it was left for, and until the next rebuild. */
static uint64_t seal_of(const struct address_space *space, uint64_t return_pc)
{
	return hash_mix(space->armed.seal, return_pc);
}

static uint64_t return_pc_of(const struct patch_point *point)
{
	return point->address + (point->syscall_site->call_end - point->syscall_site->hook);
}

void syscall_hook_describe(struct address_space *space, const struct patch_point *point,
			   struct syscall_hook *out)
{
	int64_t wait;

	if (!space->armed.seal)
		space->armed.seal = monotonic_ns();
	out->seal = seal_of(space, return_pc_of(point));
	find_stops(point->syscall_site, &out->stops);
	out->mute = point->syscall_site->number == SYS_close ? LINK_MUTES_CLOSE : 0;
	if (out->mute)
		add_case(&out->stops, point->syscall_site, SYS_close);
	out->waits.count = 0;
	find_signal_calls(point->syscall_site, out);
	if (point->syscall_site->number == HIDDEN_CALL)
		add_case(&out->waits, point->syscall_site, HIDDEN_CALL);
	for (size_t i = 0; wait_next_noted(&i, &wait);)
		add_case(&out->waits, point->syscall_site, wait);
}

/* ---- Following a call ---- */

static bool case_holds(const struct thread *thread, const struct call_case *one)
{
	for (const struct register_test *test = one->tests; test < one->tests + one->count; test++)
		if (!test_holds(test,
				registers_value(thread->tid, &thread->registers, test->number)))
			return false;
	return true;
}

int64_t syscall_hooks_on_hit(struct thread *thread, const struct patch_point *point)
{
	int64_t number = point->syscall_site->number;
	struct call_cases stops;

	if (number == ANY_CALL)
		number = (int)registers_value(thread->tid, &thread->registers,
					      call_number_register());
	find_stops(point->syscall_site, &stops);
	for (size_t i = 0; i < stops.count; i++) {
		if (case_holds(thread, &stops.items[i])) {
			thread->hooked = (struct hooked_call){.return_pc = return_pc_of(point),
							      .patience = HOOK_PATIENCE};
			return number;
		}
	}
	return -1;
}

int64_t syscall_hooks_expect(struct thread *thread, const struct system_call *call)
{
	if (!rule_for(call))
		return -1;
	thread->hooked = (struct hooked_call){.return_pc = registers_pc(&thread->registers),
					      .patience = HOOK_PATIENCE};
	return call->number;
}

bool syscall_hooks_wait_began(struct thread *thread, uint64_t *ticks)
{
	if (thread->space->youth.stage == YOUTH_FOLLOWED) {
		*ticks = thread->space->youth.call_began;
		return true;
	}

	struct memory memory = address_space_memory(thread->space);
	uint64_t seal = seal_of(thread->space, registers_pc(&thread->registers));

	return thread->space->armed.seal &&
	       call_note_read(&thread->registers, &memory, seal, ticks);
}
