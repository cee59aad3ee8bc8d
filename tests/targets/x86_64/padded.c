/* A marker whose nop is followed by a branch's target, and there by ten bytes of padding. */
#include <sys/sdt.h>

#define MARKER STAP_PROBE_ASM(test, padded, )
#define PADDING ".byte 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0"

__attribute__((noinline)) static void skip_if(int skip)
{
	/* The first nop makes the padding end at a round address, as an assembler's would. */
	__asm__ volatile(".balign 64; nop; test %0, %0; jnz 1f\n" MARKER "1: " PADDING
			 :
			 : "r"(skip)
			 : "cc");
}

int main(void)
{
	skip_if(0);
	skip_if(1);
	return 0;
}
