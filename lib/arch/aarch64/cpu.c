/* A stopped thread's registers. */
#include <assert.h>
#include <elf.h>
#include <linux/audit.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "arch/aarch64/machine.h"

#define NOTE_GUARDED_STACK 0x410 /* NT_ARM_GCS */

static_assert(sizeof(struct user_regs_struct) == WORD_THREAD_POINTER * sizeof(uint64_t),
	      "our own words follow the kernel's");
static_assert(WORD_FIRST_ARGUMENT < ARRAY_SIZE((struct registers){0}.words), "room for them");

const char *cpu_name(void)
{
	return "aarch64";
}

bool cpu_runs(uint16_t elf_machine, bool is_64_bit)
{
	return elf_machine == EM_AARCH64 && is_64_bit;
}

uint32_t cpu_audit_arch(void)
{
	return AUDIT_ARCH_AARCH64;
}

int regset_get(pid_t tid, unsigned int note, void *data, size_t *size)
{
	struct iovec buffer = {data, *size};

	if (ptrace(PTRACE_GETREGSET, tid, as_pointer(note), &buffer) < 0)
		return negative_errno(errno);
	*size = buffer.iov_len;
	return 0;
}

int regset_set(pid_t tid, unsigned int note, const void *data, size_t size)
{
	struct iovec buffer = {as_pointer((uintptr_t)data), size};

	return ptrace(PTRACE_SETREGSET, tid, as_pointer(note), &buffer) < 0 ? negative_errno(errno)
									    : 0;
}

/* At a system-call stop the kernel shows a marker in place of x7, and ignores a write to it. */
int registers_get(pid_t tid, struct registers *registers)
{
	uint64_t *words = registers->words;
	size_t size = sizeof(struct user_regs_struct);
	int32_t call = -1;

	*registers = (struct registers){0};

	int result = regset_get(tid, NT_PRSTATUS, words, &size);

	if (result == 0 && size != sizeof(struct user_regs_struct))
		return -ENOEXEC;
	if (result == 0)
		result = regset_get(tid, NT_ARM_TLS, &words[WORD_THREAD_POINTER],
				    &(size_t){sizeof(*words)});
	if (result == 0)
		result = regset_get(tid, NT_ARM_SYSTEM_CALL, &call, &(size_t){sizeof(call)});
	words[WORD_CALL] = (uint64_t)(int64_t)call;
	words[WORD_FIRST_ARGUMENT] = words[X0];
	return result;
}

int registers_set(pid_t tid, const struct registers *registers)
{
	return regset_set(tid, NT_PRSTATUS, registers->words, sizeof(struct user_regs_struct));
}

uint64_t registers_pc(const struct registers *registers)
{
	return registers->words[DWARF_PC];
}

uint64_t registers_sp(const struct registers *registers)
{
	return registers->words[DWARF_SP];
}

uint64_t registers_thread_pointer(const struct registers *registers)
{
	return registers->words[WORD_THREAD_POINTER];
}

/*
 * Clears the branch type, so that the new pc needs no BTI mark even if an indirect branch led to
 * the old one.
 */
void registers_set_pc(struct registers *registers, uint64_t pc)
{
	registers->words[DWARF_PC] = pc;
	registers->words[DWARF_FLAGS] &= ~FLAGS_BRANCH_TYPE;
}

void registers_set_sp(struct registers *registers, uint64_t sp)
{
	registers->words[DWARF_SP] = sp;
}

uint64_t registers_value(pid_t tid, const struct registers *registers, uint16_t number)
{
	struct user_fpsimd_struct vectors;

	if (number <= DWARF_FLAGS)
		return registers->words[number];
	if (number < DWARF_V0 || number > DWARF_V31 ||
	    regset_get(tid, NT_PRFPREG, &vectors, &(size_t){sizeof(vectors)}) < 0)
		return 0;
	return (uint64_t)vectors.vregs[number - DWARF_V0];
}

bool cpu_has_shadow_stack(pid_t tid)
{
	uint64_t enabled_locked_pointer[3];

	return regset_get(tid, NOTE_GUARDED_STACK, enabled_locked_pointer,
			  &(size_t){sizeof(enabled_locked_pointer)}) == 0 &&
	       enabled_locked_pointer[0] & 1;
}

uint64_t cpu_untagged(uint64_t pointer)
{
	return (uint64_t)((int64_t)(pointer << 8) >> 8);
}

/*
 * A jump replaces only one instruction here, so no signal frame can point into the middle of a
 * patch.
 */
bool signal_frame_next(const uint64_t *words, size_t count, uint64_t runtime_address, size_t *index,
		       struct signal_frame *out)
{
	(void)words;
	(void)runtime_address;
	(void)out;
	*index = count;
	return false;
}
