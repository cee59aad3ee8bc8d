/* A marker whose nop is followed by a branch's target, and there by ten bytes of padding. */
#include <sys/sdt.h>

__attribute__((noinline)) static void skip_if(int skip)
{
	__asm__ volatile(
		".balign 64\n"
		"test %0, %0\n"
		"jnz 1f\n" STAP_PROBE_ASM(
			test, padded, ) "1: .byte 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0\n"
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
