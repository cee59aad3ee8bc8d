/* A stopped thread of the architecture that this was built for. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"

/* The architecture's name, for messages, and whether a file is of it. */
const char *cpu_name(void);
bool cpu_runs(uint16_t elf_machine, bool is_64_bit);

/* A thread's registers, as the kernel gives them. Only lib/arch looks inside. */
struct registers {
	uint64_t words[38];
};

/* 0 or a negative errno; -ENOEXEC for a thread that runs another instruction set. */
int registers_get(pid_t tid, struct registers *registers);
int registers_set(pid_t tid, const struct registers *registers);

uint64_t registers_pc(const struct registers *registers);
uint64_t registers_sp(const struct registers *registers);
uint64_t registers_thread_pointer(const struct registers *registers);
void registers_set_pc(struct registers *registers, uint64_t pc);
void registers_set_sp(struct registers *registers, uint64_t sp);

/* Returns a register by its DWARF number. A vector register is read from the thread. */
uint64_t registers_value(pid_t tid, const struct registers *registers, uint16_t number);

/* Whether the processor keeps a second copy of the thread's return addresses. */
bool cpu_has_shadow_stack(pid_t tid);

/* A pointer without the bits that the processor ignores. */
uint64_t cpu_untagged(uint64_t pointer);

/* The thread's memory. Returns whether all of it could be read. */
struct memory {
	bool (*read)(void *context, uint64_t runtime_address, void *out, size_t size);
	void *context;
};

/* ---- System calls ---- */

#define SYSCALL_ARGUMENTS 6

struct system_call {
	int64_t number; /* -1 if the thread did not enter the kernel by a system call */
	uint64_t arguments[SYSCALL_ARGUMENTS];
	int64_t result;
};

void registers_system_call(const struct registers *registers, struct system_call *out);
void registers_set_result(struct registers *registers, int64_t result);

/* Whether the kernel will step the thread back to repeat its system call, unless a handler runs. */
bool registers_will_restart(const struct registers *registers);

/* Asks for such a restart, in place of a result of EINTR. */
void registers_request_restart(struct registers *registers);

/* The instruction by which a thread that is leaving a system call made it. */
uint64_t registers_call_address(const struct registers *registers);

/*
 * Some kernels forget a thread's system call before they stop the thread for a signal or an
 * interrupt. If the call is to restart, they have already stepped the thread back, and undo that
 * for a handler only while the pc stays there. The next three functions serve such kernels, and
 * elsewhere give -1 or do nothing.
 */

/* The number of the call that the thread's next instruction makes, or -1. */
int64_t registers_next_call(const struct registers *registers, const struct memory *memory);

/*
 * If the thread seems to be leaving a call that failed with EINTR or fell short, restores that call
 * in `registers` for registers_system_call(). A return from a signal handler can look the same.
 */
bool registers_recall(pid_t tid, struct registers *registers, const struct memory *memory);

/* Takes back registers_request_restart(), at a later stop. */
void registers_cancel_restart(struct registers *registers);

/* Saves the vector state that a system call would destroy, if any. False if memory ran out. */
MUST_CHECK bool vectors_save(pid_t tid, struct bytes *out);
void vectors_restore(pid_t tid, const struct bytes *saved);

/* The AUDIT_ARCH_ value that seccomp filters see. */
uint32_t cpu_audit_arch(void);

#define CALL_STUB_SIZE 192

/*
 * Code that makes one system call and then resumes the thread as `saved` and `signal_mask` have it.
 * The monitor stops the thread after the call; the rest only runs if the monitor has died. Returns
 * false if the jump back from that address would clobber a register.
 */
bool call_stub_build(uint8_t code[CALL_STUB_SIZE], uint64_t runtime_address,
		     const struct registers *saved, uint64_t signal_mask);
void call_stub_enter(struct registers *registers, uint64_t runtime_address,
		     const struct system_call *call);

/* ---- Signal frames ---- */

struct signal_frame {
	size_t pc_index; /* of the word that holds the interrupted pc */
	uint64_t pc;
	uint64_t sp;
};

/* Finds the next signal frame in a copy of a stack, from word *index on, and steps past it. */
bool signal_frame_next(const uint64_t *words, size_t count, uint64_t runtime_address, size_t *index,
		       struct signal_frame *out);
