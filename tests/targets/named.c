/* Functions under every kind of name. Most are called six times. Needs versioned.c. */
#include <stdio.h>

#define OPAQUE __attribute__((noinline, used))

int versioned_old(int value);
int versioned(int value);
void untyped(void);

__asm__(".symver versioned_old, versioned@OLD");
__asm__(".pushsection .text\n.globl untyped\nuntyped: ret\n.popsection");

volatile int sink;

OPAQUE static int hidden_helper(const char *text, long count)
{
	return sink += text[0] + (int)count;
}

OPAQUE int __work(int value) /* NOLINT: an inner name, as C libraries have */
{
	return sink += value;
}

int work(int value) __attribute__((alias("__work")));
int work_too(int value) __attribute__((weak, alias("__work")));

struct pair {
	int first, second;
};

/* Every call has the same factor, so only a clone is left. */
__attribute__((noinline)) static int scaled(const struct pair *pair, int factor)
{
	return sink += pair->first * factor;
}

__attribute__((cold, noinline)) static void complain(int value)
{
	printf("unlikely %d\n", value);
}

OPAQUE int with_cold(int value)
{
	if (value == 3) {
		complain(value);
		sink += value;
		complain(sink & 0);
	}
	return sink += value;
}

#define TEN(step) step, step, step, step, step, step, step, step, step, step

/* The test is inlined into callers, and the rest becomes a part. */
int split(int value)
{
	if (value & 1)
		return 0;
	TEN(sink += fflush(stdout) * value);
	return sink;
}

static int vanished(int value)
{
	if (value & 1)
		return 0;
	TEN(sink -= fflush(stdout) * value);
	return sink;
}

/* Never called; without other callers the part would be put back. */
OPAQUE static int inlines_split(int value)
{
	return split(value) + split(sink) + 1;
}

int (*volatile call_split)(int) = split;

int main(void)
{
	for (int i = 0; i < 6; i++) {
		struct pair pair = {i, sink};

		hidden_helper("x", i);
		work(i);
		work_too(i);
		scaled(&pair, 5);
		with_cold(i);
		call_split(i);
		sink += vanished(i) + vanished(sink & 3) + vanished(sink & 7);
		untyped();
		versioned(i);
	}
	versioned_old(9);
	puts("done");
	return 0;
}
