/*
 * usage: count_steps COMMAND...
 *
 * Single-steps a command through the code of its own program, and prints "step ADDRESS COUNT" for
 * each instruction that began to run, by link address. A `rep` counts once, and a retry again.
 */
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "../target.h"

#define INT3 0xcc
#define PUSHF 0x9c
#define TRAP_FLAG 0x100L

static pid_t pid;
static int memory;
static uint64_t load_bias, start, size; /* `start` is a run-time address */
static uint8_t *code, *traps;
static unsigned long *counts;

static int open_proc(const char *name, int flags)
{
	char path[PATH_MAX];

	CHECK(snprintf(path, sizeof(path), "/proc/%d/%s", pid, name) > 0);
	return open(path, flags | O_CLOEXEC);
}

static void find_code(void)
{
	int program = open_proc("exe", O_RDONLY), vector = open_proc("auxv", O_RDONLY);
	Elf64_auxv_t entry;
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	do
		CHECK(read(vector, &entry, sizeof(entry)) == sizeof(entry));
	while (entry.a_type != AT_ENTRY);
	CHECK(read(program, &header, sizeof(header)) == sizeof(header));
	CHECK(lseek(program, (off_t)header.e_phoff, SEEK_SET) > 0);
	do
		CHECK(read(program, &segment, sizeof(segment)) == sizeof(segment));
	while (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X));

	load_bias = entry.a_un.a_val - header.e_entry;
	start = load_bias + segment.p_vaddr;
	size = segment.p_filesz;
	code = malloc(size);
	traps = malloc(size);
	counts = calloc(size, sizeof(*counts));
	memory = open_proc("mem", O_RDWR);
	CHECK(code && traps && counts && pread(memory, code, size, (off_t)start) == (ssize_t)size);
	memset(traps, INT3, size);
}

/* Passes signals on until a trap. `passed` is the last of them. False if the command has ended. */
static bool run(enum __ptrace_request how, struct user_regs_struct *registers, long *passed)
{
	long signal = 0;
	int status;

	do {
		*passed = signal;
		CHECK(ptrace(how, pid, 0, signal) == 0 && waitpid(pid, &status, 0) == pid);
		if (!WIFSTOPPED(status)) {
			CHECK(status == 0);
			return false;
		}
		signal = WSTOPSIG(status);
	} while (signal != SIGTRAP);
	CHECK(ptrace(PTRACE_GETREGS, pid, 0, registers) == 0);
	return true;
}

/* Libraries run at full speed, while every byte of the program is a trap. */
static bool run_to_program(struct user_regs_struct *registers)
{
	long passed;

	/* After a popf the kernel can take the flag for the command's own, and leave it set. */
	registers->eflags &= ~TRAP_FLAG;
	CHECK(ptrace(PTRACE_SETREGS, pid, 0, registers) == 0);
	CHECK(pwrite(memory, traps, size, (off_t)start) == (ssize_t)size);
	if (!run(PTRACE_CONT, registers, &passed))
		return false;
	registers->rip--;
	CHECK(pwrite(memory, code, size, (off_t)start) == (ssize_t)size);
	CHECK(ptrace(PTRACE_SETREGS, pid, 0, registers) == 0);
	return true;
}

static bool is_string_instruction(const uint8_t *at)
{
	while (*at == 0xf2 || *at == 0xf3 || *at == 0x66 || (*at & 0xf0) == 0x40)
		at++;
	return *at >= 0xa4 && *at <= 0xaf;
}

/* Otherwise a later popf would make the flag the command's own. */
static void hide_trap_flag(uint64_t sp)
{
	long flags = ptrace(PTRACE_PEEKDATA, pid, sp, 0);

	CHECK(ptrace(PTRACE_POKEDATA, pid, sp, flags & ~TRAP_FLAG) == 0);
}

static bool step(struct user_regs_struct *registers)
{
	uint64_t at = registers->rip - start;
	long passed;

	counts[at]++;
	do {
		if (!run(PTRACE_SINGLESTEP, registers, &passed))
			return false;
	} while (registers->rip - start == at && is_string_instruction(code + at));
	/* Any signal but a fault came before the instruction began. */
	if (passed && passed != SIGSEGV && passed != SIGILL && passed != SIGFPE)
		counts[at]--;
	if (code[at] == PUSHF && !passed)
		hide_trap_flag(registers->rsp);
	return true;
}

int main(int argc, char **argv)
{
	struct user_regs_struct registers;

	CHECK(argc > 1);
	pid = fork();
	if (pid == 0) {
		CHECK(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
		CHECK(execv(argv[1], argv + 1) == 0);
	}
	CHECK(waitpid(pid, NULL, 0) == pid);
	CHECK(ptrace(PTRACE_GETREGS, pid, 0, &registers) == 0);
	find_code();
	while (registers.rip - start < size ? step(&registers) : run_to_program(&registers))
		;
	for (uint64_t at = 0; at < size; at++)
		if (counts[at])
			say("step %lu %lu", start - load_bias + at, counts[at]);
	return 0;
}
