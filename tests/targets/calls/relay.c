/* A library that calls back into tails.c. */
long traced_pass_on(long n);

long relay(long n)
{
	return traced_pass_on(n) + 1;
}
