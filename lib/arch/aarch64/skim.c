#include "arch/skim.h"

/* An address is made by two instructions, so each has to be seen. Decoding one is cheap here. */
size_t code_skim(const uint8_t *code, size_t size, uint64_t address, struct code_range own,
		 struct skimmed *out, size_t most)
{
	(void)code, (void)size, (void)address, (void)own, (void)out, (void)most;
	return 0;
}
