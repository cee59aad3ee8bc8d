/* Fires the markers of stubs.S that are enabled, by libstapsdt's test, and says which those were.
 */
#include "../target.h"

#define NOP 0x90

typedef void stub(long value);

extern stub stub_first, stub_second, stub_third;

int main(void)
{
	stub *const volatile stubs[] = {stub_first, stub_second, stub_third};

	for (size_t i = 0; i < COUNT_OF(stubs); i++) {
		if ((*(const uint8_t *)stubs[i] & NOP) == NOP)
			continue;
		stubs[i]((long)i + 10);
		say("%zu", i + 10);
	}
	return 0;
}
