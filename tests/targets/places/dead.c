/* Parameters that a function no longer has, or was never passed. */
static volatile long sink;

__attribute__((noinline)) int same(int value)
{
	return value;
}

int sum(int b, int c)
{
	int d = same(c);

	(void)b;
	return d; /* line: after */
}

static __attribute__((noinline)) void trimmed(long unused, long used)
{
	(void)unused;
	sink = used;
}

int main(void)
{
	trimmed(8, 1);
	trimmed(9, 2);
	return sum(3, 2) != 2;
}
