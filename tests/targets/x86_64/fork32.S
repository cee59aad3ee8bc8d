/* A 32-bit program that forks, waits for its child, and exits with 7. */
	.globl _start
_start:
	mov $2, %eax		/* fork */
	int $0x80
	mov %eax, %ebx
	xor %ecx, %ecx
	xor %edx, %edx
	mov $7, %eax		/* waitpid, which fails in the child */
	int $0x80
	mov $7, %ebx
	mov $1, %eax		/* exit */
	int $0x80
