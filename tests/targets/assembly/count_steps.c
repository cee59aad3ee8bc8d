/*
 * usage: count_steps COMMAND...
 *
 * Single-steps a command through the code of its own program, and prints "step ADDRESS COUNT" for
 * each instruction that began to run, by link address. A `rep` counts once, and a retry again.
 * A store-exclusive always fails when it is stepped, so the command must not insist on one.
 */
#include <signal.h>

#include "stepping.h"

static pid_t pid;
static int memory;
static uint64_t load_bias, start, size; /* `start` is a run-time address */
static code_unit *code, *traps;
static unsigned long *counts;

/* By sections, as the segment of the code may also hold data that libraries read. */
static void find_code(void)
{
	int program = open_proc(pid, "exe", O_RDONLY);
	Elf64_Ehdr header;
	Elf64_Shdr section;

	CHECK(read(program, &header, sizeof(header)) == sizeof(header));
	load_bias = auxiliary_value(pid, AT_ENTRY) - header.e_entry;
	CHECK(lseek(program, (off_t)header.e_shoff, SEEK_SET) > 0);
	for (int i = 0; i < header.e_shnum; i++) {
		CHECK(read(program, &section, sizeof(section)) == sizeof(section));
		if (!(section.sh_flags & SHF_EXECINSTR))
			continue;
		if (!start)
			start = load_bias + section.sh_addr;
		size = load_bias + section.sh_addr + section.sh_size - start;
	}
	CHECK(size > 0);
}

static void copy_code(void)
{
	code = malloc(size);
	traps = malloc(size);
	counts = calloc(size, sizeof(*counts));
	memory = open_proc(pid, "mem", O_RDWR);
	CHECK(code && traps && counts && pread(memory, code, size, (off_t)start) == (ssize_t)size);
	for (size_t i = 0; i < size / sizeof(*traps); i++)
		traps[i] = TRAP;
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
	move_registers(PTRACE_GETREGSET, pid, registers);
	return true;
}

/* Libraries run at full speed, while all of the program is traps. */
static bool run_to_program(struct user_regs_struct *registers)
{
	long passed;

	stop_stepping(registers);
	move_registers(PTRACE_SETREGSET, pid, registers);
	CHECK(pwrite(memory, traps, size, (off_t)start) == (ssize_t)size);
	if (!run(PTRACE_CONT, registers, &passed))
		return false;
	registers->STOPPED_PC -= PC_AFTER_TRAP;
	CHECK(pwrite(memory, code, size, (off_t)start) == (ssize_t)size);
	move_registers(PTRACE_SETREGSET, pid, registers);
	return true;
}

static bool is_fault(long signal)
{
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE;
}

static bool step(struct user_regs_struct *registers)
{
	uint64_t at = registers->STOPPED_PC - start;
	const code_unit *instruction = code + at / sizeof(*code);
	long passed;

	counts[at]++;
	do {
		if (!run(PTRACE_SINGLESTEP, registers, &passed))
			return false;
	} while (registers->STOPPED_PC - start == at && takes_several_steps(instruction));
	/* Any signal but a fault came before the instruction began. */
	if (passed && !is_fault(passed))
		counts[at]--;
	if (!passed)
		after_step(pid, instruction, registers);
	return true;
}

int main(int argc, char **argv)
{
	struct user_regs_struct registers;

	CHECK(argc > 1);
	pid = start_stopped(argv + 1);
	move_registers(PTRACE_GETREGSET, pid, &registers);
	find_code();
	copy_code();
	while (registers.STOPPED_PC - start < size ? step(&registers) : run_to_program(&registers))
		;
	for (uint64_t at = 0; at < size; at++)
		if (counts[at])
			say("step %lu %lu", start - load_bias + at, counts[at]);
	return 0;
}
