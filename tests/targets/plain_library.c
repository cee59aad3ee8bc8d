/* A library in which a tracer has nothing to arm. */
int plain_sum(int a, int b);

int plain_sum(int a, int b)
{
	return a + b;
}
