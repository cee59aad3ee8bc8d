/* A 32-bit program with a marker. It says "ready" and exits at the end of its input. */
	.globl _start
_start:
	mov r7, #4 /* write */
	mov r0, #1
	ldr r1, =line
	mov r2, #6
	svc #0
site:	nop
	mov r7, #3 /* read */
	mov r0, #0
	svc #0
	mov r7, #1 /* exit */
	mov r0, #0
	svc #0

	.data
line:	.ascii "ready\n"

	.section .note.stapsdt, "", %note
	.long 8, 2f - 1f, 3
	.asciz "stapsdt"
1:	.long site, 0, 0
	.asciz "test", "tick", ""
2:	.balign 4

	.section .note.GNU-stack, "", %progbits
