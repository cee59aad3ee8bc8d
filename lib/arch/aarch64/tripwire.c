/*
 * Here the number of a system call is not among the registers. Postponing a call would take two
 * writes, and the monitor could die between them. So every program is armed at its exec.
 */
#include "arch/tripwire.h"

bool cpu_has_tripwires(void)
{
	return false;
}

void emit_alarm(struct emitter *e, uint64_t byte_address)
{
	(void)byte_address;
	e->failed = true;
}

bool alarm_leave(struct registers *registers, size_t offset, const struct memory *memory)
{
	(void)registers;
	(void)offset;
	(void)memory;
	return false;
}

void emit_postponed_call(struct emitter *e)
{
	e->failed = true;
}

void registers_postpone_call(struct registers *registers, uint64_t code_address)
{
	(void)registers;
	(void)code_address;
}

void postponed_call_leave(struct registers *registers)
{
	(void)registers;
}
