/* Fills the registers, and prints what they hold at the label `filled`, which it runs twice. */
#include "../target.h"
#include "machine.h"

/* The general registers in the order of their encoding, the pc, the flags and vector 3. */
void fill_registers(uint64_t values[GENERAL_REGISTERS + 3]);

int main(void)
{
	uint64_t values[GENERAL_REGISTERS + 3], state = (uint64_t)getpid();

	for (int round = 0; round < 2; round++) {
		for (size_t i = 0; i < COUNT_OF(values); i++)
			values[i] = state = state * 0x5851f42d4c957f2d + 1;
		fill_registers(values);
		for (size_t i = 0; i < COUNT_OF(values); i++)
			printf("%lu%c", values[i], i + 1 < COUNT_OF(values) ? ' ' : '\n');
	}
	return 0;
}
