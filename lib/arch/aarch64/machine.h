/* What the aarch64 files share: the kernel's view of registers, and facts about instructions. */
#pragma once

#include "arch/aarch64/emit.h"
#include "arch/code.h"

/*
 * Up to DWARF_FLAGS, a DWARF number is also the position in struct registers. DWARF has no number
 * for the flags, so that one is ours.
 */
#define DWARF_SP 31
#define DWARF_PC 32
#define DWARF_FLAGS 33
#define DWARF_V0 64
#define DWARF_V31 95

/* These words follow a struct user_pt_regs, which is all that is ever written back. */
enum {
	WORD_THREAD_POINTER = DWARF_FLAGS + 1,
	WORD_CALL,	     /* the system call that the thread is in, or -1 */
	WORD_FIRST_ARGUMENT, /* of that call, whose result has replaced it */
};

#define FLAGS_SHIFT 28
#define FLAGS_NZCV (UINT64_C(0xf) << FLAGS_SHIFT)
#define FLAGS_BRANCH_TYPE (UINT64_C(3) << 10)

bool condition_holds(unsigned int condition, uint64_t flags);

/* Register 31 reads as zero. */
static inline uint64_t register_or_zero(const struct registers *registers, unsigned int number)
{
	return number == ZR ? 0 : registers->words[number];
}

static inline uint32_t word_of(const struct instruction *instruction)
{
	return read_word(instruction->bytes);
}

/* Both return 0 or a negative errno. The kernel may read or write less, and *size says so. */
int regset_get(pid_t tid, unsigned int note, void *data, size_t *size);
int regset_set(pid_t tid, unsigned int note, const void *data, size_t size);

/* Gives a thread the vectors that the runtime has saved in [start, end) of its stack. */
void vectors_load_frame(pid_t tid, const struct memory *memory, uint64_t start, uint64_t end,
			bool with_first_faults);

/* Whether the code at `pc` is sure not to read what the scratch register holds now. */
bool scratch_is_dead(const struct memory *memory, uint64_t pc, enum reg reg);
