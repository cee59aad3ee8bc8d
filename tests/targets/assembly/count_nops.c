/*
 * Single-steps a command from its first instruction to its entry point, and prints the link address
 * of each nop of a marker's size that its interpreter executes on the way, every time.
 */
#include "stepping.h"

#ifdef __aarch64__
/* A stepped store-exclusive fails for ever. The loader has them only in libgcc's leaf functions. */
static bool run_past_exclusive(pid_t pid, const struct user_regs_struct *registers)
{
	uint64_t caller = registers->regs[30];
	int status;

	if ((ptrace(PTRACE_PEEKTEXT, pid, registers->pc, 0) & 0x3fc00000) != 0x08400000)
		return false;

	long original = ptrace(PTRACE_PEEKTEXT, pid, caller, 0);

	CHECK(ptrace(PTRACE_POKETEXT, pid, caller, (long)TRAP) == 0);
	CHECK(ptrace(PTRACE_CONT, pid, 0, 0) == 0);
	CHECK(waitpid(pid, &status, 0) == pid && WIFSTOPPED(status));
	CHECK(ptrace(PTRACE_POKETEXT, pid, caller, original) == 0);
	return true;
}
#else
#define run_past_exclusive(pid, registers) false
#endif

int main(int argc, char **argv)
{
	CHECK(argc > 1);

	pid_t pid = start_stopped(argv + 1);
	uint64_t base = auxiliary_value(pid, AT_BASE);
	uint64_t entry = auxiliary_value(pid, AT_ENTRY);
	struct user_regs_struct registers;
	int status;

	for (;;) {
		move_registers(PTRACE_GETREGSET, pid, &registers);

		uint64_t pc = registers.STOPPED_PC;

		if (pc == entry)
			break;
		if (run_past_exclusive(pid, &registers))
			continue;
		/* Libraries are mapped below the interpreter. */
		if (pc >= base && (code_unit)ptrace(PTRACE_PEEKTEXT, pid, pc, 0) == NOP)
			say("%lu", pc - base);
		CHECK(ptrace(PTRACE_SINGLESTEP, pid, 0, 0) == 0);
		CHECK(waitpid(pid, &status, 0) == pid && WIFSTOPPED(status));
	}
	CHECK(kill(pid, SIGKILL) == 0 && waitpid(pid, NULL, 0) == pid);
	return 0;
}
