/*
 * saboteur LOG SIDE CALL N HOST [ARGUMENT]...
 *
 * Runs the host under ptrace, and fails the Nth CALL of its start. SIDE is host or monitor, and
 * CALL is a name from calls.c, or from allocation() below. LOG gets a line "SIDE CALL ERRNO" for
 * each call that could have failed; the last has an ERRNO other than 0 if it did. Then the
 * processes are let go.
 *
 * Only vfork is followed, which leads to the monitor. A command is forked, and is the monitor's.
 */
#include <elf.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/text.h"
#include "calls.h"
#include "cues.h"
#include "dwarf/close.h"
#include "elf/symbols.h"
#include "proc/load_bias.h"
#include "proc/mapped_file.h"

#define OPTIONS (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC)
#define SYSCALL_STOP (SIGTRAP | 0x80)
#define OWN_FAILURE 125
#define KNOWN_CALLERS 1021

struct known_caller {
	uint64_t runtime_address;
	struct call call;
};

struct saboteur {
	FILE *log;
	const char *side, *call;
	long countdown;
	pid_t host;
	pid_t monitor;
	pid_t loading;	     /* it has made an exec, and not yet its cue */
	struct maps maps[2]; /* of the host and of the monitor */
	pid_t victim;	     /* between the entry and the exit of the call that fails */
	int code;
	bool is_over;
	struct known_caller callers[2][KNOWN_CALLERS]; /* as `maps` */
};

static void require(bool holds, const char *what)
{
	if (holds)
		return;
	perror(what);
	exit(OWN_FAILURE);
}

/* ---- The two things that differ between machines ---- */

static void skip_call(pid_t pid)
{
#ifdef __x86_64__
	long done = ptrace(PTRACE_POKEUSER, pid, offsetof(struct user, regs.orig_rax), -1L);
#else
	long done = ptrace(PTRACE_SETREGSET, pid, NT_ARM_SYSTEM_CALL,
			   &(struct iovec){&(int){-1}, sizeof(int)});
#endif
	require(done == 0, "skipping a call");
}

static void set_result(pid_t pid, int code)
{
	struct user_regs_struct registers;
	struct iovec all = {&registers, sizeof(registers)};

	require(ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &all) == 0, "reading registers");
#ifdef __x86_64__
	registers.rax = -(uint64_t)code;
#else
	registers.regs[0] = -(uint64_t)code;
#endif
	require(ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, &all) == 0, "writing registers");
}

/* ---- Calls ---- */

static void begin(struct saboteur *s, pid_t pid)
{
	if (pid != s->host)
		s->monitor = pid;
	s->loading = 0;
	memset(s->callers[pid == s->monitor], 0, sizeof(s->callers[0]));
	require(maps_read(&s->maps[pid == s->monitor], pid, NULL) == 0, "reading maps");
}

static bool lies_in(const struct saboteur *s, pid_t pid, uint64_t address, const char *library)
{
	const struct mapping *mapping = maps_find(&s->maps[pid == s->monitor], address);

	return mapping && strstr(mapping->path, library);
}

/* Capstone is linked in, so only the name of the function at an address shows that it is its. */
static bool lies_in_capstone(const struct saboteur *s, pid_t pid, uint64_t address)
{
	static const char *const prefixes[] = {"cs_", "X86_", "AArch64_", "insn_find",
					       "make_id2insn"};
	const struct maps *maps = &s->maps[pid == s->monitor];
	const struct mapping *mapping = maps_find(maps, address);
	struct object *object;
	struct symbol function;
	uint64_t load_bias;
	bool matches = false;

	if (!mapping || mapping_open(pid, mapping, &object, NULL) < 0)
		return false;
	if (mapping_load_bias(maps, mapping, object, &load_bias) &&
	    object_function_at(object, address - load_bias, &function))
		for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
			matches |= starts_with(function.name, prefixes[i]);
	object_close(object);
	return matches;
}

static struct call allocation_by(const struct saboteur *s, pid_t pid, uint64_t caller)
{
	if (lies_in(s, pid, caller, "/libdw"))
		return (struct call){"libdw_allocation", ENOMEM, false};
	if (lies_in_capstone(s, pid, caller))
		return (struct call){"capstone_allocation", ENOMEM, false};
	return (struct call){"allocation", ENOMEM, false};
}

/* A start allocates thousands of times from a few places, and naming one reads a symbol table. */
static struct call allocation(struct saboteur *s, pid_t pid, uint64_t caller)
{
	struct known_caller *known = &s->callers[pid == s->monitor][caller % KNOWN_CALLERS];

	if (!known->call.code || known->runtime_address != caller)
		*known = (struct known_caller){caller, allocation_by(s, pid, caller)};
	return known->call;
}

static void offer(struct saboteur *s, pid_t pid, const struct call *call)
{
	const char *side = pid == s->monitor ? "monitor" : "host";
	bool fails = strcmp(side, s->side) == 0 && strcmp(call->name, s->call) == 0 &&
		     --s->countdown == 0;

	fprintf(s->log, "%s %s %d\n", side, call->name, fails ? call->code : 0);
	if (!fails)
		return;
	fflush(s->log);
	s->is_over = true;
	s->victim = pid;
	s->code = call->code;
	if (!call->works)
		skip_call(pid);
}

static void enter_call(struct saboteur *s, pid_t pid, const struct __ptrace_syscall_info *info)
{
	const uint64_t *arguments = (const uint64_t *)info->entry.args;
	bool is_cue = info->entry.nr == CUE_CALL && arguments[0] == CUE_MARK;
	struct call call = is_cue ? allocation(s, pid, arguments[2])
				  : call_describe(info->entry.nr, arguments);

	if (is_cue && arguments[1] == CUE_END) {
		s->is_over = true;
		fflush(s->log);
	} else if (is_cue && arguments[1] != CUE_ALLOCATE) {
		begin(s, pid);
	} else if (call.code && pid != s->loading &&
		   lies_in(s, pid, info->instruction_pointer, "/libc.so")) {
		/* A sanitizer makes its own calls, past libc, and would die if they failed. */
		offer(s, pid, &call);
	}
}

/* Returns the signal to pass on. */
static int handle_stop(struct saboteur *s, pid_t pid, int status)
{
	struct __ptrace_syscall_info info;

	if (status >> 16 == PTRACE_EVENT_EXEC)
		s->loading = pid;
	if (WSTOPSIG(status) != SYSCALL_STOP)
		return status >> 16 ? 0 : WSTOPSIG(status);
	if (pid == s->victim) {
		set_result(pid, s->code);
		s->victim = 0;
	} else if (!s->is_over && ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(info), &info) > 0 &&
		   info.op == PTRACE_SYSCALL_INFO_ENTRY) {
		enter_call(s, pid, &info);
	}
	return 0;
}

static pid_t start_host(char **argv)
{
	pid_t pid = fork();

	if (pid == 0) {
		raise(SIGSTOP);
		execv(argv[0], argv);
		require(false, argv[0]);
	}
	require(pid > 0 && waitpid(pid, NULL, WUNTRACED) == pid, "starting the host");
	require(ptrace(PTRACE_SEIZE, pid, NULL, OPTIONS) == 0, "seizing the host");
	kill(pid, SIGCONT);
	return pid;
}

int main(int argc, char **argv)
{
	require(argc > 5, "usage");

	struct saboteur s = {
		.side = argv[2], .call = argv[3], .countdown = strtol(argv[4], NULL, 10)};
	int status, result = OWN_FAILURE;

	s.host = start_host(argv + 5);
	s.log = fopen(argv[1], "we");
	require(s.log, argv[1]);
	for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
		if (WIFSTOPPED(status)) {
			int signal = handle_stop(&s, pid, status);

			ptrace(s.is_over && pid != s.victim ? PTRACE_DETACH : PTRACE_SYSCALL, pid,
			       NULL, as_pointer((uint64_t)signal));
		} else if (pid == s.host) {
			result = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
		}
	}
	fclose(s.log);
	maps_free(&s.maps[0]);
	maps_free(&s.maps[1]);
	return result;
}
