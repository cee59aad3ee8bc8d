/* The registers through which hand-written code and its driver talk, and how to step that code. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/user.h>
#include <ucontext.h>

#include "../target.h"

#define GENERAL_REGISTERS 32

/* In the mcontext_t of a signal. */
#define SAVED_PC pc
#define SAVED_SUM regs[19]
#define SAVED_FAULT_PC regs[21]
#define SAVED_RESUME_PC regs[22]
#define SAVED_POINTER regs[1]

/* In a struct user_regs_struct. */
#define STOPPED_PC pc

/* The least that an instruction takes. */
typedef uint32_t code_unit;

#define NOP 0xd503201f
#define TRAP 0xd4200000 /* brk #0 */
#define PC_AFTER_TRAP 0

/* Any may: the step that follows a system call can end before its instruction has run. */
static inline bool takes_several_steps(const code_unit *at UNUSED)
{
	return true;
}

/* Stepping leaves nothing that the command could see. */
static inline void after_step(pid_t pid UNUSED, const code_unit *at UNUSED,
			      const struct user_regs_struct *now UNUSED)
{
}

static inline void stop_stepping(struct user_regs_struct *registers UNUSED)
{
}
