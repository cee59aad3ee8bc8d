/* A 32-bit program that forks, waits for its child, and exits with 7. */
	.globl _start
_start:
	mov r7, #2 /* fork */
	svc #0
	mov r1, #0
	mov r2, #0
	mov r3, #0
	mov r7, #114 /* wait4, which fails in the child */
	svc #0
	mov r0, #7
	mov r7, #1 /* exit */
	svc #0
