#include "arch/decoder.h"

int decoder_new(struct decoder **out, struct error *err)
{
	struct decoder *decoder = calloc(1, sizeof(*decoder));

	if (!decoder)
		return fail_memory(err);

	cs_err code = decoder_open(&decoder->handle);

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
