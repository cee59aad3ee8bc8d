#include "arch/unwind.h"

#include <sys/syscall.h>
#include <ucontext.h>

#include "arch/x86_64/machine.h"

#define SAVED(name) offsetof(ucontext_t, uc_mcontext.gregs[REG_##name])

const struct unwind_machine unwind_machine = {
	.register_count = DWARF_RIP + 1,
	.pc = DWARF_RIP,
	.stack_pointer = DWARF_RSP,
	.frame_pointer = DWARF_RBP,
	.return_register = DWARF_RIP,
	.preserved = 1U << DWARF_RBX | 1U << DWARF_RBP | 0xfU << R12,
	.saved_frame_pointer = 0,
	.return_address = 8,
	.frame_address = 16,
};

uint64_t unwind_unsigned(uint64_t return_address)
{
	return return_address;
}

const uint16_t *unwind_signal_return(const uint8_t *code, size_t size)
{
	static const uint16_t places[DWARF_RIP + 1] = {
		SAVED(RAX), SAVED(RDX), SAVED(RCX), SAVED(RBX), SAVED(RSI), SAVED(RDI),
		SAVED(RBP), SAVED(RSP), SAVED(R8),  SAVED(R9),	SAVED(R10), SAVED(R11),
		SAVED(R12), SAVED(R13), SAVED(R14), SAVED(R15), SAVED(RIP),
	};
	/* mov $SYS_rt_sigreturn, %rax; syscall: the one spelling that debuggers look for. */
	static const uint8_t wanted[] = {0x48, 0xc7, 0xc0, SYS_rt_sigreturn, 0, 0, 0, 0x0f, 0x05};

	return size >= sizeof(wanted) && memcmp(code, wanted, sizeof(wanted)) == 0 ? places : NULL;
}
