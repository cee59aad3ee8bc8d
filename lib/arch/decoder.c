/*
 * Capstone is linked in from its archive, with only the native architecture's decoder.
 *
 * Its shared library holds the tables of every architecture. Relocating those would cost each
 * process about 3 MiB, and would double the time that sdt-list takes. In the archive each
 * architecture has its own members, which the linker only takes because capstone's core names two
 * functions of each. This file defines those for the foreign architectures, so their members stay
 * out. It is linked before the archive, since nothing can be decoded without decoder_new().
 *
 * A name that a release of capstone lacks or adds does no harm: the one is unused, and the other
 * only lets that architecture in.
 */
#include "arch/decoder.h"

#include <pthread.h>

static cs_err is_left_out(void)
{
	return CS_ERR_ARCH;
}

#define STAND_IN __attribute__((weak, alias("is_left_out")))
#define LEAVE_OUT(name)                           \
	cs_err name##_global_init(void) STAND_IN; \
	cs_err name##_option(void) STAND_IN

#ifdef __x86_64__
#define NATIVE_ARCH CS_ARCH_X86
#define NATIVE_MODE CS_MODE_64
LEAVE_OUT(AArch64);
#else
#define NATIVE_ARCH CS_ARCH_ARM64
#define NATIVE_MODE CS_MODE_LITTLE_ENDIAN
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

/* Capstone 4 sorts a table of its own in its first decode, with no lock. */
static void decode_once_alone(const struct decoder *decoder)
{
	static pthread_mutex_t first_decode = PTHREAD_MUTEX_INITIALIZER;
	static bool done;
	const uint8_t *code = (const uint8_t[4]){0};
	uint64_t address = 0;
	size_t size = 4;

	if (__atomic_load_n(&done, __ATOMIC_ACQUIRE))
		return;
	pthread_mutex_lock(&first_decode);
	cs_disasm_iter(decoder->handle, &code, &size, &address, decoder->scratch);
	__atomic_store_n(&done, true, __ATOMIC_RELEASE);
	pthread_mutex_unlock(&first_decode);
}

int decoder_new(struct decoder **out, struct error *err)
{
	struct decoder *decoder = calloc(1, sizeof(*decoder));

	if (!decoder)
		return fail_memory(err);

	cs_err code = cs_open(NATIVE_ARCH, NATIVE_MODE, &decoder->handle);

	if (code == CS_ERR_OK)
		code = cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
	if (code == CS_ERR_OK)
		decoder->scratch = cs_malloc(decoder->handle);
	if (!decoder->scratch) {
		decoder_free(decoder);
		if (code == CS_ERR_OK || code == CS_ERR_MEM)
			return fail_memory(err);
		return fail(err, ENOTSUP, "capstone cannot decode %s: %s", cpu_name(),
			    cs_strerror(code));
	}
	decode_once_alone(decoder);
	*out = decoder;
	return 0;
}

void decoder_free(struct decoder *decoder)
{
	if (!decoder)
		return;
	if (decoder->scratch)
		cs_free(decoder->scratch, 1);
	if (decoder->handle)
		cs_close(&decoder->handle);
	free(decoder);
}

bool decoder_look_closer(struct decoder *decoder, const struct instruction *instruction)
{
	const uint8_t *code = instruction->bytes;
	uint64_t address = instruction->address;
	size_t size = instruction->length;

	return cs_disasm_iter(decoder->handle, &code, &size, &address, decoder->scratch);
}
