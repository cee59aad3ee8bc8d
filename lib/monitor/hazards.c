#include "monitor/hazards.h"

#include "monitor/thread.h"
#include "plan/payload.h"
#include "process/status.h"

#define THREADS_TO_CHECK 16

void hazards_of_file(struct space *space, struct object *object)
{
	const struct object_facts *facts = object_facts(object);
	bool may_have_it =
		facts->soname ? strstr(facts->soname, "san") != NULL : facts->interpreter != NULL;
	struct symbol symbol;

	if (may_have_it && object_find_symbol(object, "__lsan_do_leak_check", &symbol) == 0)
		monitor_warn(space->monitor, space_pid(space),
			     "%s has LeakSanitizer, which uses ptrace itself and fails a traced "
			     "program at "
			     "its exit; set LSAN_OPTIONS=detect_leaks=0",
			     object_path(object));
}

static bool would_be_reset(const struct status *status, int signal)
{
	return (status->ignored | (status->blocked & status->caught)) & signal_bit(signal);
}

void hazards_of_signals(struct space *space)
{
	bool traps = false, faults = false;
	struct status status;

	vec_each(patch, &space->armed.patches)
		traps |= !patch->is_jump;
	vec_each(binding, &space->armed.bindings)
		faults |= space->armed.captures.count && payload_has_faults(&(*binding)->site.plan);
	for (size_t i = 0; (traps || faults) && i < MIN(space->threads.count, THREADS_TO_CHECK);
	     i++) {
		if (status_read(space->threads.items[i]->tid, &status, NULL) < 0)
			continue;
		if (traps && would_be_reset(&status, SIGTRAP))
			monitor_warn(
				space->monitor, status.pid,
				"the process blocks or ignores SIGTRAP, and a breakpoint makes the "
				"kernel reset that signal to its default; jumps avoid this");
		if (faults && would_be_reset(&status, SIGSEGV))
			monitor_warn(space->monitor, status.pid,
				     "the process blocks or ignores SIGSEGV, and a field that "
				     "reads unmapped "
				     "memory makes the kernel reset that signal to its default");
	}
}
