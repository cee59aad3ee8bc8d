/* Functions that are nothing but a tail call. Build it with optimisation. */
#include "journal.h"

static volatile long sink;

PROBED long inner(long n)
{
	return sink = n + 1;
}

PROBED long outer(long n)
{
	return inner(n);
}

static long (*volatile pointer)(long n) = inner;

PROBED void by_pointer(long n)
{
	pointer(n);
}

/* It has no size and no unwind entry, and what follows it looks like a return but is data. */
long unsized(long n);
extern const unsigned char after_unsized[];
#ifdef __x86_64__
__asm__(".text\n.globl unsized, after_unsized\n.type unsized, %function\nunsized: test %rdi, %rdi; "
	"jz 1f; mov $8, %eax; ret\n"
	"nop\n1: mov $9, %eax; ret\nafter_unsized: ret");
#define RETURN_BYTE 0xc3
#else
__asm__(".text\n.globl unsized, after_unsized\n.type unsized, %function\nunsized: cbz x0, 1f; mov "
	"x0, 8; ret\n"
	"nop\n1: mov x0, 9; ret\nafter_unsized: ret");
#define RETURN_BYTE 0xc0
#endif

int main(int argc, char **argv)
{
	(void)argv;
	if (argc > 1)
		by_pointer(3);
	else
		sink = outer(1);
	CHECK(unsized(1) == 8 && unsized(0) == 9 && after_unsized[0] == RETURN_BYTE);
	return inner(5) != 6;
}
