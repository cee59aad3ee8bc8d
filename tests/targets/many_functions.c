/* Calls each of step_1000 to step_2999 once for every line of input. */
#include "target.h"

#define TEN(m, n) m(n##0) m(n##1) m(n##2) m(n##3) m(n##4) m(n##5) m(n##6) m(n##7) m(n##8) m(n##9)
#define FIFTY(m, n, a, b, c, d, e) TEN(m, n##a) TEN(m, n##b) TEN(m, n##c) TEN(m, n##d) TEN(m, n##e)
#define HUNDRED(m, n) FIFTY(m, n, 0, 1, 2, 3, 4) FIFTY(m, n, 5, 6, 7, 8, 9)
#define HALF(m, n, a, b, c, d, e) \
	HUNDRED(m, n##a) HUNDRED(m, n##b) HUNDRED(m, n##c) HUNDRED(m, n##d) HUNDRED(m, n##e)
#define THOUSAND(m, n) HALF(m, n, 0, 1, 2, 3, 4) HALF(m, n, 5, 6, 7, 8, 9)
#define ALL(m) THOUSAND(m, 1) THOUSAND(m, 2)

static volatile long sum;

/* A step begins with an instruction that no monitor emulates, as it would aarch64's adrp. */
#define DEFINE(n)                                                      \
	__attribute__((noipa)) static void step_##n(volatile long *to) \
	{                                                              \
		*to += (n);                                            \
	}
#define ADDRESS(n) step_##n,

ALL(DEFINE)

int main(void)
{
	static void (*const steps[])(volatile long *) = {ALL(ADDRESS)};
	char line[16];

	allow_tracers();
	say("ready");
	while (hear(line, sizeof(line))) {
		sum = 0;
		for (size_t i = 0; i < COUNT_OF(steps); i++)
			steps[i](&sum);
		CHECK(sum == 2000 * (1000 + 2999) / 2);
		say("called");
	}
	return 0;
}
