/*
 * Linked before capstone's archive, these stand in for the decoders of other architectures, whose
 * tables take 3 MiB once they are relocated. A name that a release lacks or adds does no harm.
 */
#include <capstone/capstone.h>

static cs_err is_left_out(void)
{
	return CS_ERR_ARCH;
}

#define STAND_IN __attribute__((weak, alias("is_left_out")))
#define LEAVE_OUT(name)                           \
	cs_err name##_global_init(void) STAND_IN; \
	cs_err name##_option(void) STAND_IN

#ifdef __x86_64__
LEAVE_OUT(AArch64);
#else
LEAVE_OUT(X86);
#endif
LEAVE_OUT(ARM);
LEAVE_OUT(BPF);
LEAVE_OUT(EVM);
LEAVE_OUT(M680X);
LEAVE_OUT(M68K);
LEAVE_OUT(MOS65XX);
LEAVE_OUT(Mips);
LEAVE_OUT(PPC);
LEAVE_OUT(RISCV);
LEAVE_OUT(SH);
LEAVE_OUT(Sparc);
LEAVE_OUT(SystemZ);
LEAVE_OUT(TMS320C64x);
LEAVE_OUT(TRICORE);
LEAVE_OUT(WASM);
LEAVE_OUT(XCore);
