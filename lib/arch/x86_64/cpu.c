#include <assert.h>
#include <elf.h>
#include <linux/audit.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "arch/x86_64/machine.h"

static_assert(sizeof(struct user_regs_struct) <= sizeof(struct registers), "room for registers");

#define USER_CODE_SEGMENT 0x33
#define SYSCALL_LENGTH 2

/* The kernel's own results, which ask it to repeat an interrupted call. */
#define ERESTARTSYS 512
#define ERESTARTNOHAND 514
#define ERESTART_RESTARTBLOCK 516

static const enum reg argument_regs[SYSCALL_ARGUMENTS] = {RDI, RSI, RDX, R10, R8, R9};

const char *cpu_name(void)
{
	return "x86-64";
}

bool cpu_runs(uint16_t elf_machine, bool is_64_bit)
{
	return elf_machine == EM_X86_64 && is_64_bit;
}

uint32_t cpu_audit_arch(void)
{
	return AUDIT_ARCH_X86_64;
}

size_t word_of_reg(enum reg reg)
{
	static const uint8_t words[] = {
		WORD_OF(rax), WORD_OF(rcx), WORD_OF(rdx), WORD_OF(rbx), WORD_OF(rsp), WORD_OF(rbp),
		WORD_OF(rsi), WORD_OF(rdi), WORD_OF(r8),  WORD_OF(r9),	WORD_OF(r10), WORD_OF(r11),
		WORD_OF(r12), WORD_OF(r13), WORD_OF(r14), WORD_OF(r15),
	};

	return words[reg & 15];
}

enum reg reg_of_dwarf(uint16_t number)
{
	static const enum reg first[] = {RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP};

	if (number < ARRAY_SIZE(first))
		return first[number];
	return number <= R15 ? (enum reg)number : NO_REG;
}

int registers_get(pid_t tid, struct registers *registers)
{
	*registers = (struct registers){0};
	if (ptrace(PTRACE_GETREGS, tid, NULL, registers->words) < 0)
		return negative_errno(errno);
	return registers->words[WORD_OF(cs)] == USER_CODE_SEGMENT ? 0 : -ENOEXEC;
}

int registers_set(pid_t tid, const struct registers *registers)
{
	return ptrace(PTRACE_SETREGS, tid, NULL, registers->words) < 0 ? negative_errno(errno) : 0;
}

uint64_t registers_pc(const struct registers *registers)
{
	return registers->words[WORD_OF(rip)];
}

uint64_t registers_sp(const struct registers *registers)
{
	return registers->words[WORD_OF(rsp)];
}

uint64_t registers_thread_pointer(const struct registers *registers)
{
	return registers->words[WORD_OF(fs_base)];
}

void registers_set_pc(struct registers *registers, uint64_t pc)
{
	registers->words[WORD_OF(rip)] = pc;
}

void registers_set_sp(struct registers *registers, uint64_t sp)
{
	registers->words[WORD_OF(rsp)] = sp;
}

uint64_t registers_value(pid_t tid, const struct registers *registers, uint16_t number)
{
	struct user_fpregs_struct vectors;
	uint64_t value = 0;

	if (reg_of_dwarf(number) != NO_REG)
		return registers->words[word_of_reg(reg_of_dwarf(number))];
	if (number == DWARF_RIP)
		return registers_pc(registers);
	if (number == DWARF_RFLAGS || number == DWARF_CONDITIONS)
		return registers->words[WORD_OF(eflags)];
	if (number <= DWARF_XMM15 && ptrace(PTRACE_GETFPREGS, tid, NULL, &vectors) == 0)
		memcpy(&value, &vectors.xmm_space[(size_t)4 * (number - DWARF_XMM0)],
		       sizeof(value));
	return value;
}

bool cpu_has_shadow_stack(pid_t tid)
{
	AUTO_VEC struct bytes status = {0};
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/status", tid);

	const char *line = bytes_read_file(&status, path) == 0
				   ? strstr((char *)status.items, "\nx86_Thread_features:")
				   : NULL;

	return line && memmem(line + 1, strcspn(line + 1, "\n"), "shstk", strlen("shstk"));
}

uint64_t cpu_untagged(uint64_t pointer)
{
	return pointer;
}

void registers_system_call(const struct registers *registers, struct system_call *out)
{
	out->number = (int32_t)registers->words[WORD_OF(orig_rax)];
	out->result = (int64_t)registers->words[WORD_OF(rax)];
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		out->arguments[i] = registers->words[word_of_reg(argument_regs[i])];
}

void registers_set_result(struct registers *registers, int64_t result)
{
	registers->words[WORD_OF(rax)] = (uint64_t)result;
}

bool registers_will_restart(const struct registers *registers)
{
	struct system_call call;

	registers_system_call(registers, &call);
	return call.number >= 0 &&
	       (call.result == -ERESTART_RESTARTBLOCK ||
		(call.result <= -ERESTARTSYS && call.result >= -ERESTARTNOHAND));
}

void registers_request_restart(struct registers *registers)
{
	registers_set_result(registers, -ERESTARTNOHAND);
}

uint64_t registers_call_address(const struct registers *registers)
{
	return registers_pc(registers) - SYSCALL_LENGTH;
}

int64_t registers_next_call(const struct registers *registers, const struct memory *memory)
{
	(void)registers;
	(void)memory;
	return -1;
}

bool registers_recall(pid_t tid, struct registers *registers, const struct memory *memory)
{
	(void)tid;
	(void)registers;
	(void)memory;
	return false;
}

void registers_cancel_restart(struct registers *registers)
{
	(void)registers;
}

bool vectors_save(pid_t tid, struct bytes *out)
{
	(void)tid;
	out->count = 0;
	return true;
}

void vectors_restore(pid_t tid, const struct bytes *saved)
{
	(void)tid;
	(void)saved;
}

bool call_stub_build(uint8_t code[CALL_STUB_SIZE], uint64_t runtime_address,
		     const struct registers *saved, uint64_t signal_mask)
{
	static const enum reg clobbered[] = {RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11};
	struct emitter e = {code, 0, CALL_STUB_SIZE, runtime_address, false};
	struct registers resume = *saved;

	/* The stub's own call makes the kernel forget to restart the thread's, so do that here. */
	if (registers_will_restart(saved)) {
		bool has_block = (int64_t)saved->words[WORD_OF(rax)] == -ERESTART_RESTARTBLOCK;

		resume.words[WORD_OF(rax)] =
			has_block ? SYS_restart_syscall : saved->words[WORD_OF(orig_rax)];
		registers_set_pc(&resume, registers_call_address(saved));
	}
	memset(code, 0, CALL_STUB_SIZE);
	emit_syscall(&e);
	emit_constant(&e, RAX, SYS_rt_sigprocmask);
	emit_constant(&e, RDI, SIG_SETMASK);
	emit_lea_address(&e, RSI, runtime_address);

	size_t mask = emit_forward(&e);

	emit_constant(&e, RDX, 0);
	emit_constant(&e, R10, sizeof(signal_mask));
	emit_syscall(&e);
	for (size_t i = 0; i < ARRAY_SIZE(clobbered); i++)
		emit_constant(&e, clobbered[i], resume.words[word_of_reg(clobbered[i])]);
	emit_jump_via(&e, emit_here(&e) + 6);
	emit_u64(&e, registers_pc(&resume));
	emit_land(&e, mask);
	emit_u64(&e, signal_mask);
	return true;
}

void call_stub_enter(struct registers *registers, uint64_t runtime_address,
		     const struct system_call *call)
{
	registers->words[WORD_OF(rip)] = runtime_address;
	registers->words[WORD_OF(rax)] = (uint64_t)call->number;
	registers->words[WORD_OF(orig_rax)] = UINT64_MAX;
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		registers->words[word_of_reg(argument_regs[i])] = call->arguments[i];
}

/*
 * A frame is known by its ucontext: no link, the user code segment, and a pointer to the vector
 * state, which the kernel puts just above it.
 */
bool signal_frame_next(const uint64_t *words, size_t count, uint64_t runtime_address, size_t *index,
		       struct signal_frame *out)
{
	const size_t link = offsetof(ucontext_t, uc_link) / 8;
	const size_t saved = offsetof(ucontext_t, uc_mcontext.gregs) / 8;
	const size_t vectors = offsetof(ucontext_t, uc_mcontext.fpregs) / 8;

	for (; *index + vectors < count; ++*index) {
		const uint64_t *context = words + *index;

		if ((uint16_t)context[saved + REG_CSGSFS] != USER_CODE_SEGMENT || context[link] ||
		    context[vectors] - (runtime_address + *index * 8) > 1024)
			continue;
		*out = (struct signal_frame){*index + saved + REG_RIP, context[saved + REG_RIP],
					     context[saved + REG_RSP]};
		*index += vectors;
		return true;
	}
	return false;
}
