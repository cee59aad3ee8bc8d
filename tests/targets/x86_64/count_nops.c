/*
 * Single-steps a command from its first instruction to its entry point, and prints the link address
 * of each one-byte nop that its interpreter executes on the way, every time.
 */
#include <elf.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "../target.h"

#define NOP 0x90

static uint64_t auxiliary_value(pid_t pid, uint64_t type)
{
	char path[64];
	Elf64_auxv_t entry;

	CHECK(snprintf(path, sizeof(path), "/proc/%d/auxv", pid) > 0);

	int file = open(path, O_RDONLY | O_CLOEXEC);

	do
		CHECK(read(file, &entry, sizeof(entry)) == sizeof(entry));
	while (entry.a_type != type);
	close(file);
	return entry.a_un.a_val;
}

static uint64_t next_stop(pid_t pid)
{
	struct user_regs_struct registers;
	int status;

	CHECK(waitpid(pid, &status, 0) == pid && WIFSTOPPED(status));
	CHECK(ptrace(PTRACE_GETREGS, pid, 0, &registers) == 0);
	return registers.rip;
}

int main(int argc, char **argv)
{
	CHECK(argc > 1);

	pid_t pid = fork();

	if (pid == 0) {
		CHECK(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
		CHECK(execv(argv[1], argv + 1) == 0);
	}

	uint64_t pc = next_stop(pid);
	uint64_t base = auxiliary_value(pid, AT_BASE);
	uint64_t entry = auxiliary_value(pid, AT_ENTRY);

	for (; pc != entry; pc = next_stop(pid)) {
		/* Libraries are mapped below the interpreter. */
		if (pc >= base && (ptrace(PTRACE_PEEKTEXT, pid, pc, 0) & 0xff) == NOP)
			say("%lu", pc - base);
		CHECK(ptrace(PTRACE_SINGLESTEP, pid, 0, 0) == 0);
	}
	CHECK(kill(pid, SIGKILL) == 0 && waitpid(pid, NULL, 0) == pid);
	return 0;
}
