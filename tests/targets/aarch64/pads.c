/* Calls two functions at their landing pads and one just after its own, and prints the results. */
#include <setjmp.h>
#include <signal.h>

#include "../target.h"

static sigjmp_buf back;

static __attribute__((noipa)) long leaf(long n)
{
	return n + 1;
}

static __attribute__((noipa)) long signing(long n)
{
	return leaf(n) * 2;
}

static __attribute__((noipa)) long missed(long n)
{
	return n + 2;
}

static void on_illegal(int signal_number UNUSED)
{
	siglongjmp(back, 1);
}

static void try_call(uintptr_t address)
{
	long (*volatile function)(long) = (long (*)(long))address;

	if (sigsetjmp(back, 1))
		say("faulted");
	else
		say("%ld", function(20));
}

int main(void)
{
	CHECK(signal(SIGILL, on_illegal) != SIG_ERR);
	try_call((uintptr_t)leaf);
	try_call((uintptr_t)signing);
	try_call((uintptr_t)missed + 4);
	return 0;
}
