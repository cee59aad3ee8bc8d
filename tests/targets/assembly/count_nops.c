/*
 * Single-steps a command from its first instruction to its entry point, and prints the link address
 * of each nop of a marker's size that its interpreter executes on the way, every time.
 */
#include "stepping.h"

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
		/* Libraries are mapped below the interpreter. */
		if (pc >= base && (code_unit)ptrace(PTRACE_PEEKTEXT, pid, pc, 0) == NOP)
			say("%lu", pc - base);
		CHECK(ptrace(PTRACE_SINGLESTEP, pid, 0, 0) == 0);
		CHECK(waitpid(pid, &status, 0) == pid && WIFSTOPPED(status));
	}
	CHECK(kill(pid, SIGKILL) == 0 && waitpid(pid, NULL, 0) == pid);
	return 0;
}
