/* Functions whose instructions the program also reads as data. It prints what it has read. */
#include "target.h"

long shared_immediate(void), whole_instruction(void), read_from_afar(void), in_padding(void);

#ifdef __x86_64__
ASM_FUNCTION(shared_immediate, "1: movabs $0x100000000, %rdx; mov 1b + 2(%rip), %rax; ret");
ASM_FUNCTION(whole_instruction, "1: mov $7, %eax; mov 1b(%rip), %eax; ret");
ASM_FUNCTION(in_padding,
	     "mov 1f(%rip), %rax; test %eax, %eax; jz 2f; nop; 2: ret; 1: .fill 8, 1, 0x90");
#ifdef __PIE__
ASM_FUNCTION(read_from_afar, "movzbl shared_immediate + 3(%rip), %eax; ret");
#else
ASM_FUNCTION(read_from_afar, "movzbl in_padding + 4, %eax; ret");
#endif
#else
ASM_FUNCTION(shared_immediate, "mov x1, #1; 1: mov x2, #2; ldr w0, 1b; ret");
ASM_FUNCTION(whole_instruction, "1: mov x1, #7; ldr w0, 1b; ret");
ASM_FUNCTION(in_padding, "ldr x0, 1f; ret; 1: nop; nop");
ASM_FUNCTION(read_from_afar, "nop; ldr w0, in_padding + 4; ret");
#endif

int main(void)
{
	printf("%#lx %#lx %#lx %#lx\n", shared_immediate(), whole_instruction(), in_padding(),
	       read_from_afar());
	return 0;
}
