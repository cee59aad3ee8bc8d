#include "arch/conventions.h"

#include <elf.h>

const struct convention *convention_for(uint16_t elf_machine, bool is_64_bit, bool is_go)
{
	if (is_64_bit && elf_machine == EM_X86_64)
		return is_go ? &convention_x86_64_go : &convention_x86_64;
	if (is_64_bit && elf_machine == EM_AARCH64)
		return is_go ? &convention_aarch64_go : &convention_aarch64;
	return NULL;
}
