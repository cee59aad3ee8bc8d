/* The machine code of tripwires, which monitor/patch/tripwires.h explains. */
#pragma once

#include "arch/cpu.h"
#include "arch/emitter.h"

/* If this is false, the functions below emit nothing and change nothing. */
bool cpu_has_tripwires(void);

/*
 * Code that reads a byte, and does nothing more if that is 0. Otherwise it clears the byte, calls
 * gettid(), and sends its own thread the signal of that number. It keeps all registers and flags.
 */
void emit_alarm(struct emitter *e, uint64_t byte_address);

/* Undoes what a thread has done that is `offset` bytes into that code, and not past its calls. */
bool alarm_leave(struct registers *registers, size_t offset, const struct memory *memory);

/* The code that registers_postpone_call() leads to. */
void emit_postponed_call(struct emitter *e);

/*
 * For a thread at the entry of a system call. It makes gettid() in its place, and then goes by way
 * of that code to make its own call again. One write of the registers does it all, so the call is
 * made exactly once whenever the monitor dies.
 */
void registers_postpone_call(struct registers *registers, uint64_t code_address);

/* Takes a thread from the start of that code to the instruction of its call. */
void postponed_call_leave(struct registers *registers);
