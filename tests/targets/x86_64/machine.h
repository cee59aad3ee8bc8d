/* The registers through which hand-written code and its driver talk, and how to step that code. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <ucontext.h>

#define GENERAL_REGISTERS 16

/* In the mcontext_t of a signal. */
#define SAVED_PC gregs[REG_RIP]
#define SAVED_SUM gregs[REG_RBX]
#define SAVED_FAULT_PC gregs[REG_R14]
#define SAVED_RESUME_PC gregs[REG_R15]
#define SAVED_POINTER gregs[REG_RSI]

/* In a struct user_regs_struct. */
#define STOPPED_PC rip

/* The least that an instruction takes. */
typedef uint8_t code_unit;

#define NOP 0x90
#define TRAP 0xcc
#define PC_AFTER_TRAP 1

#define PUSHF 0x9c
#define TRAP_FLAG 0x100L

/* A string instruction stops after each of its rounds. */
static inline bool takes_several_steps(const code_unit *at)
{
	while (*at == 0xf2 || *at == 0xf3 || *at == 0x66 || (*at & 0xf0) == 0x40)
		at++;
	return *at >= 0xa4 && *at <= 0xaf;
}

/* Hides the trap flag that was pushed, or a later popf would make it the command's own. */
static inline void after_step(pid_t pid, const code_unit *at, const struct user_regs_struct *now)
{
	if (*at == PUSHF)
		ptrace(PTRACE_POKEDATA, pid, now->rsp,
		       ptrace(PTRACE_PEEKDATA, pid, now->rsp, 0) & ~TRAP_FLAG);
}

/* After a popf the kernel can take the flag for the command's own, and leave it set. */
static inline void stop_stepping(struct user_regs_struct *registers)
{
	registers->eflags &= ~TRAP_FLAG;
}
