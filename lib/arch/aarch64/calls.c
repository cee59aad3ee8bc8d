/* A stopped thread's system calls, and making one in its name. */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "arch/aarch64/machine.h"

#define NO_CALL UINT64_MAX

void registers_system_call(const struct registers *registers, struct system_call *out)
{
	out->number = (int64_t)registers->words[WORD_CALL];
	out->result = (int64_t)registers->words[X0];
	memcpy(out->arguments, registers->words, sizeof(out->arguments));
	out->arguments[0] = registers->words[WORD_FIRST_ARGUMENT];
}

void registers_set_result(struct registers *registers, int64_t result)
{
	registers->words[X0] = (uint64_t)result;
}

/*
 * On arm64 the kernel has already stepped the thread back by the time it stops, so no restart is
 * ever pending.
 */
bool registers_will_restart(const struct registers *registers)
{
	(void)registers;
	return false;
}

uint64_t registers_call_address(const struct registers *registers)
{
	return registers_pc(registers) - WORD_SIZE;
}

void registers_request_restart(struct registers *registers)
{
	registers_set_pc(registers, registers_call_address(registers));
	registers->words[X0] = registers->words[WORD_FIRST_ARGUMENT];
	registers->words[WORD_CALL] = NO_CALL;
}

void registers_cancel_restart(struct registers *registers)
{
	registers_set_pc(registers, registers_pc(registers) + WORD_SIZE);
	registers->words[WORD_CALL] = registers->words[X8];
	registers->words[WORD_FIRST_ARGUMENT] = registers->words[X0];
	registers_set_result(registers, -EINTR);
}

static bool is_call_at(const struct memory *memory, uint64_t runtime_address)
{
	uint32_t word;

	return memory->read(memory->context, runtime_address, &word, sizeof(word)) && is_svc(word);
}

int64_t registers_next_call(const struct registers *registers, const struct memory *memory)
{
	return registers->words[WORD_CALL] == NO_CALL && is_call_at(memory, registers_pc(registers))
		       ? (int32_t)registers->words[X8]
		       : -1;
}

/*
 * A system call's result overwrites its first argument. The kernel still has the argument, but only
 * reveals it at a system-call or seccomp stop, which it recognises by the stop's siginfo. So the
 * siginfo is disguised as seccomp's for a moment.
 */
static bool read_first_argument(pid_t tid, struct registers *registers)
{
	const siginfo_t disguise = {.si_signo = SIGTRAP,
				    .si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8};
	struct __ptrace_syscall_info call = {0};
	uint64_t *words = registers->words;
	siginfo_t own;

	if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &own) < 0 ||
	    ptrace(PTRACE_SETSIGINFO, tid, NULL, &disguise) < 0)
		return false;
	ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(call), &call);
	ptrace(PTRACE_SETSIGINFO, tid, NULL, &own);
	/* An argument that equals the result may be only the kernel's copy of the result. */
	if (call.op != PTRACE_SYSCALL_INFO_SECCOMP || call.seccomp.args[0] == words[X0])
		return false;
	words[WORD_FIRST_ARGUMENT] = call.seccomp.args[0];
	return true;
}

/* For a vectored call, only the vector could tell how much it was asked to write. */
static bool may_have_fallen_short(const uint64_t *words)
{
	if ((int64_t)words[X0] <= 0)
		return false;
	switch ((int32_t)words[X8]) {
	case SYS_write:
	case SYS_sendto:
	case SYS_recvfrom:
		return words[X0] < words[X2];
	case SYS_sendfile:
		return words[X0] < words[X3];
	case SYS_writev:
	case SYS_sendmsg:
		return true;
	default:
		return false;
	}
}

bool registers_recall(pid_t tid, struct registers *registers, const struct memory *memory)
{
	uint64_t *words = registers->words;
	int32_t number = (int32_t)words[X8];

	if (words[WORD_CALL] != NO_CALL || number < 0 ||
	    ((int64_t)words[X0] != -EINTR && !may_have_fallen_short(words)) ||
	    !is_call_at(memory, registers_call_address(registers)) ||
	    !read_first_argument(tid, registers))
		return false;
	words[WORD_CALL] = (uint64_t)number;
	return true;
}

bool call_stub_build(uint8_t code[CALL_STUB_SIZE], uint64_t runtime_address,
		     const struct registers *saved, uint64_t signal_mask)
{
	static const enum reg clobbered[] = {X0, X1, X2, X3, X4, X5, X8};
	struct emitter e = {code, 0, CALL_STUB_SIZE, runtime_address, false};
	size_t loads[ARRAY_SIZE(clobbered)], pc_load = 0;

	memset(code, 0, CALL_STUB_SIZE);
	emit_u32(&e, OP_SVC);
	emit_constant(&e, X8, SYS_rt_sigprocmask);
	emit_constant(&e, X0, SIG_SETMASK);

	size_t mask = emit_ahead(&e, OP_ADR | X1);

	emit_constant(&e, X2, 0);
	emit_constant(&e, X3, sizeof(signal_mask));
	emit_u32(&e, OP_SVC);
	for (size_t i = 0; i < ARRAY_SIZE(clobbered); i++)
		loads[i] = emit_ahead(&e, OP_LOAD_LITERAL | clobbered[i]);
	if (is_in_reach(OP_B, emit_here(&e), registers_pc(saved))) {
		emit_jump(&e, registers_pc(saved));
	} else {
		/* Unlike an indirect branch, a return needs no BTI mark at its target. */
		pc_load = emit_ahead(&e, OP_LOAD_LITERAL | X17);
		emit_u32(&e, OP_RET | X17 << 5);
		emit_land(&e, pc_load);
		emit_u64(&e, registers_pc(saved));
	}
	for (size_t i = 0; i < ARRAY_SIZE(clobbered); i++) {
		emit_land(&e, loads[i]);
		emit_u64(&e, saved->words[clobbered[i]]);
	}
	emit_land(&e, mask);
	emit_u64(&e, signal_mask);
	return !pc_load;
}

void call_stub_enter(struct registers *registers, uint64_t runtime_address,
		     const struct system_call *call)
{
	registers_set_pc(registers, runtime_address);
	memcpy(registers->words, call->arguments, sizeof(call->arguments));
	registers->words[X8] = (uint64_t)call->number;
	registers->words[WORD_CALL] = NO_CALL;
}
