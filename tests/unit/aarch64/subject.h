/* A traced child that runs whatever a test writes into it, from any registers, up to a trap. */
#pragma once

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>

#include "arch/aarch64/machine.h"
#include "unit/workshop.h"

#define CODE_SIZE ((size_t)1 << 18)
#define STACK_SIZE ((size_t)1 << 16)

/* What the assembler makes of one instruction. */
#define ASSEMBLED(text)                                                                       \
	({                                                                                    \
		uint32_t word_;                                                               \
		__asm__(".arch armv8.5-a\nldr %w0, 1f\nb 2f\n1: " text "\n2:" : "=r"(word_)); \
		word_;                                                                        \
	})

static struct {
	pid_t pid;
	int memory_fd;
	uint64_t code; /* full of breakpoints at first */
	uint64_t stack_top;
} subject;

static bool subject_read(void *context, uint64_t runtime_address, void *out, size_t size)
{
	(void)context;
	return pread(subject.memory_fd, out, size, (off_t)runtime_address) == (ssize_t)size;
}

static const struct memory subject_memory = {subject_read, NULL};

static inline void subject_write(uint64_t runtime_address, const void *data, size_t size)
{
	REQUIRE(pwrite(subject.memory_fd, data, size, (off_t)runtime_address) == (ssize_t)size);
}

static inline void subject_write_word(uint64_t runtime_address, uint32_t word)
{
	subject_write(runtime_address, &word, sizeof(word));
}

/* It has a copy of all that is mapped by now. */
static inline void subject_start(void)
{
	uint32_t *code = mmap(NULL, CODE_SIZE + STACK_SIZE, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];
	int status;

	REQUIRE(code != MAP_FAILED);
	for (size_t i = 0; i < CODE_SIZE / WORD_SIZE; i++)
		code[i] = OP_BRK;
	REQUIRE(mprotect(code, CODE_SIZE, PROT_READ | PROT_EXEC) == 0);
	subject.code = (uintptr_t)code;
	subject.stack_top = subject.code + CODE_SIZE + STACK_SIZE - 64;
	subject.pid = fork();
	if (subject.pid == 0) {
		alarm(600);
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		raise(SIGSTOP);
		_exit(1);
	}
	REQUIRE(waitpid(subject.pid, &status, 0) == subject.pid && WIFSTOPPED(status));
	REQUIRE(ptrace(PTRACE_SETOPTIONS, subject.pid, NULL, PTRACE_O_EXITKILL) == 0);
	snprintf(path, sizeof(path), "/proc/%d/mem", subject.pid);
	subject.memory_fd = open(path, O_RDWR | O_CLOEXEC);
	REQUIRE(subject.memory_fd >= 0);
}

static inline void subject_end(void)
{
	kill(subject.pid, SIGKILL);
	waitpid(subject.pid, NULL, 0);
	close(subject.memory_fd);
}

/* Every register has a value of its own. */
static inline struct registers subject_registers(uint64_t pc)
{
	struct registers registers;

	REQUIRE(registers_get(subject.pid, &registers) == 0);
	for (unsigned int i = X0; i <= LR; i++)
		registers.words[i] = UINT64_C(0x0123456789abcdef) * (i + 1);
	registers.words[DWARF_FLAGS] = UINT64_C(9) << FLAGS_SHIFT;
	registers_set_sp(&registers, subject.stack_top);
	registers_set_pc(&registers, pc);
	return registers;
}

static inline struct registers subject_run(struct registers registers)
{
	int status;

	REQUIRE(registers_set(subject.pid, &registers) == 0);
	do { /* past a doorbell */
		REQUIRE(ptrace(PTRACE_CONT, subject.pid, NULL, NULL) == 0);
		REQUIRE(waitpid(subject.pid, &status, 0) == subject.pid);
	} while (WIFSTOPPED(status) && WSTOPSIG(status) == SIGURG);
	REQUIRE(WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP);
	REQUIRE(registers_get(subject.pid, &registers) == 0);
	return registers;
}

/* With a breakpoint at `stop` for this run alone. */
static inline struct registers subject_run_to(struct registers registers, uint64_t stop)
{
	uint32_t word;

	REQUIRE(subject_read(NULL, stop, &word, sizeof(word)));
	subject_write_word(stop, OP_BRK);
	registers = subject_run(registers);
	subject_write_word(stop, word);
	return registers;
}

static inline bool same_registers(const struct registers *a, const struct registers *b)
{
	return memcmp(a->words, b->words, DWARF_FLAGS * sizeof(uint64_t)) == 0 &&
	       !((a->words[DWARF_FLAGS] ^ b->words[DWARF_FLAGS]) & FLAGS_NZCV);
}
