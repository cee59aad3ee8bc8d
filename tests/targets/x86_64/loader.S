/* A program interpreter whose first instruction is a marker. It only jumps to the program. */
#include "note.inc"

#define AT_ENTRY 9

BEGIN _start
	MARK loader, "8@(%rsp)" /* argc */
	mov (%rsp), %rax
	lea 16(%rsp,%rax,8), %rax
1:	add $8, %rax /* skip the environment */
	cmpq $0, -8(%rax)
	jne 1b
2:	add $16, %rax
	cmpq $AT_ENTRY, -16(%rax)
	jne 2b
	jmp *-8(%rax)
END _start
