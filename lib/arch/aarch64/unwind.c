#include "arch/unwind.h"

#include <signal.h>
#include <sys/syscall.h>

#include "arch/aarch64/machine.h"

#define DWARF_LR 30

#define MOV_X8(value) (0xd2800008U | (value) << 5)

/* The signal's information comes first, and the stack pointer and the pc follow x30. */
#define SAVED(number)                                                           \
	(uint16_t)(sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs) + \
		   (size_t)8 * (number))
#define FOUR_FROM(first) SAVED(first), SAVED((first) + 1), SAVED((first) + 2), SAVED((first) + 3)
#define SIXTEEN_FROM(first) \
	FOUR_FROM(first), FOUR_FROM((first) + 4), FOUR_FROM((first) + 8), FOUR_FROM((first) + 12)

const struct unwind_machine unwind_machine = {
	.register_count = DWARF_PC + 1,
	.pc = DWARF_PC,
	.stack_pointer = DWARF_SP,
	.frame_pointer = FP,
	.return_register = DWARF_LR,
	.preserved = (2U << FP) - (1U << 19), /* x19 to x29 */
	.saved_frame_pointer = 0,
	.return_address = 8,
	.frame_address = 16,
	.frame_address_is_least = true,
};

/* xpaclri knows which bits the kernel has given to signatures, and is a no-op without them. */
uint64_t unwind_unsigned(uint64_t return_address)
{
	register uint64_t link __asm__("x30") = return_address;

	__asm__("hint %1" : "+r"(link) : "i"(HINT_XPACLRI));
	return link;
}

const uint16_t *unwind_signal_return(const uint8_t *code, size_t size)
{
	static const uint16_t places[] = {SIXTEEN_FROM(0), SIXTEEN_FROM(16), SAVED(DWARF_PC)};
	static const uint32_t wanted[] = {MOV_X8(SYS_rt_sigreturn), OP_SVC};

	return size >= sizeof(wanted) && memcmp(code, wanted, sizeof(wanted)) == 0 ? places : NULL;
}
