#include "arch/dialects.h"

#include "arch/dialect.h"
#include "arch/register_names.h"

#include <string.h>

static const struct dialect *const dialects[] = {
	&dialect_x86_64, &dialect_i386,	   &dialect_aarch64, &dialect_arm,
	&dialect_ppc64,	 &dialect_riscv64, &dialect_s390x,
};

const struct dialect *dialect_for(uint16_t elf_machine, bool is_64_bit)
{
	for (size_t i = 0; i < ARRAY_SIZE(dialects); i++)
		if (dialects[i]->elf_machine == elf_machine &&
		    (dialects[i]->word_size == 8) == is_64_bit)
			return dialects[i];
	return NULL;
}

bool dialect_is_marker(const struct dialect *dialect, const uint8_t *code, size_t size)
{
	for (const struct nop *nop = dialect->nops; nop->size; nop++)
		if (nop->size <= size && memcmp(code, nop->bytes, nop->size) == 0)
			return true;
	return false;
}

bool register_exists(const char *name)
{
	struct named_register reg;

	for (size_t i = 0; i < ARRAY_SIZE(dialects); i++)
		if (dialect_find_register(dialects[i], name, strlen(name), &reg))
			return true;
	return false;
}

bool dialect_thread_block(const struct dialect *dialect, uint64_t size, uint64_t alignment,
			  uint64_t *out)
{
	if (!dialect || dialect->thread_block == THREAD_BLOCK_UNKNOWN)
		return false;
	*out = dialect->thread_block == THREAD_BLOCK_BELOW
		       ? -align_up(size, alignment)
		       : align_up(2 * (uint64_t)dialect->word_size, alignment);
	return true;
}
