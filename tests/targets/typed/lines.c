/* Lines that tell their own variables, and lines that tests find by their comments. */
#include "lines.h"

long counter = 100;
static const char *label = "first";
static __thread int own = 5;

#define WALK_VARIABLES INTEGER(i) INTEGER(sum) FLOAT(mean) INTEGER(count) STRING(name)

KEEP long walk(long count, const char *name)
{ /* line: opening */
	long sum = 0;
	double mean = 0;

	for (long i = 0; i < count; i++) { /* line: loop */
		sum += i * count;
		mean += (double)sum / 8;
		HERE(WALK_VARIABLES, i, sum, mean, count, name);
		counter++; /* line: globals */
	}
	return sum + (long)mean + name[0] + count;
}

KEEP long shadow(long value)
{
	long result = value + 1;

	sink = result;
	{
		long value = sink * 10;

		HERE(INTEGER(value) INTEGER(result), value, result);
		result += value;
	}
	HERE(INTEGER(value) INTEGER(result), value, result);
	result += twice(value + 100); /* line: caller */
	return result + twice(result);
}

KEEP long in_memory(int seed)
{
	static int calls;
	char word[8] = "array";
	volatile short slot = (short)-seed;

	word[0] = (char)(word[0] + seed);
	printf("[] # %s\n", word);
	calls++;
	sink = slot + calls; /* line: memory */
	return printf("[] # %s\n", word);
}

/* No instruction lies between these statements, so only gcc's views tell their values apart. */
KEEP long folded(long n)
{
	sink = 0;
	n += 1; /* line: before */
	n += 2; /* line: between */
	sink = n;
	return n;
}

#define BOTH(value)                 \
	do {                        \
		sink = (value);     \
		if (sink & 1)       \
			puts("[]"); \
		sink = -(value);    \
	} while (0)

KEEP void unrolled(long base)
{
#pragma GCC unroll 3
	for (long i = 0; i < 3; i++) {
		sink = base + i; /* line: unrolled */
		counter += sink;
	}
	BOTH(base); /* line: macro */
}

int main(int argc, char **argv)
{
	own += argc;
	if (argc > 5)
		label = argv[1];
	sink = walk(argc + 3, label);
	sink = walk(argc, "second");
	sink = shadow(argc + 6);
	sink = in_memory(argc);
	sink = in_memory(argc + 1);
	sink = folded(argc + 9);
	unrolled(argc);
	return own - 6;
}
