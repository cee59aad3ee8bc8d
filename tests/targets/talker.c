/* Things for sdt-trace to print: talker SCENARIO [ARGUMENT]... */
#include <math.h>

#include "target.h"

#define OWN_STATUS 7

MARKER(tick);
MARKER(text);
MARKER(integers);
MARKER(real);
MARKER(bare);

static char **arguments;

/* ticks COUNT MODULUS */
static void ticks(void)
{
	long count = number(arguments[0]);
	long modulus = number(arguments[1]);

	for (long i = 0; i < count; i++)
		FIRE(tick, i, i % modulus);
	FIRE(bare);
}

/* texts FILE, which holds strings that each follow their 32-bit length. */
static void texts(void)
{
	static char text[1 << 17];
	FILE *file = fopen(arguments[0], "rbe");
	uint32_t size;

	CHECK(file);
	while (fread(&size, sizeof(size), 1, file) == 1) {
		CHECK(size < sizeof(text) && fread(text, 1, size, file) == size);
		text[size] = '\0';
		FIRE(text, (char *)text, size);
	}
	fclose(file);
}

static void numbers(void)
{
	static const double reals[] = {0.1, -2, 1e300, 5e-324, 1.0 / 3, NAN, INFINITY, -INFINITY};

	FIRE(integers, INT64_MIN, UINT64_MAX, (int8_t)-1, 0);
	for (size_t i = 0; i < COUNT_OF(reals); i++)
		FIRE(real, &reals[i]);
}

/* Fires until the tracer lets go, and says so. */
static void flood(void)
{
	for (long i = 0; ENABLED(tick); i++)
		FIRE(tick, i, 0L);
	dprintf(STDERR_FILENO, "released\n");
	exit(OWN_STATUS);
}

/* Fires once for each line of input. */
static void echo(void)
{
	char line[80];

	allow_tracers();
	say("ready");
	while (hear(line, sizeof(line)))
		FIRE(text, (char *)line, strlen(line));
	exit(OWN_STATUS);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"ticks", ticks}, {"texts", texts}, {"numbers", numbers},
		{"flood", flood}, {"echo", echo},
	};

	CHECK(argc > 1);
	arguments = argv + 2;
	return run_scenario(scenarios, COUNT_OF(scenarios), 2, argv);
}
