/* A 32-bit program with a marker. It says "ready" and exits at the end of its input. */
	.globl _start
_start:
	mov $4, %eax /* write */
	mov $1, %ebx
	mov $line, %ecx
	mov $6, %edx
	int $0x80
site:	nop
	mov $3, %eax /* read */
	xor %ebx, %ebx
	int $0x80
	mov $1, %eax /* exit */
	int $0x80

	.data
line:	.ascii "ready\n"

	.section .note.stapsdt, "", @note
	.long 8, 2f - 1f, 3
	.asciz "stapsdt"
1:	.long site, 0, 0
	.asciz "test", "tick", ""
2:	.balign 4

	.section .note.GNU-stack, "", @progbits
