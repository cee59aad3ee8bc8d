#include "arch/decoder.h"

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
