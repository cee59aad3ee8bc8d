#include "arch/decoder.h"

#include <pthread.h>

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
	decoder->cs.disasm_iter(decoder->handle, &code, &size, &address, decoder->scratch);
	__atomic_store_n(&done, true, __ATOMIC_RELEASE);
	pthread_mutex_unlock(&first_decode);
}

int decoder_new(struct decoder **out, struct error *err)
{
	struct capstone cs;
	int result = capstone_find(&cs, err);

	if (result < 0)
		return result;

	struct decoder *decoder = calloc(1, sizeof(*decoder));

	if (!decoder)
		return fail_memory(err);
	decoder->cs = cs;

	cs_err code = decoder_open(decoder);

	if (code == CS_ERR_OK)
		code = cs.option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
	if (code == CS_ERR_OK)
		decoder->scratch = cs.malloc(decoder->handle);
	if (!decoder->scratch) {
		decoder_free(decoder);
		if (code == CS_ERR_OK || code == CS_ERR_MEM)
			return fail_memory(err);
		return fail(err, ENOTSUP, "capstone cannot decode %s: %s", cpu_name(),
			    cs.strerror(code));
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
		decoder->cs.free(decoder->scratch, 1);
	if (decoder->handle)
		decoder->cs.close(&decoder->handle);
	free(decoder);
}

bool decoder_look_closer(struct decoder *decoder, const struct instruction *instruction)
{
	const uint8_t *code = instruction->bytes;
	uint64_t address = instruction->address;
	size_t size = instruction->length;

	return decoder->cs.disasm_iter(decoder->handle, &code, &size, &address, decoder->scratch);
}
