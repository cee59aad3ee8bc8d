/* A program without libc whose first instruction is a marker. It exits with its semaphore. */
#include "note.inc"

#include <sys/syscall.h>

BEGIN _start
	MARK bare, "8@(%rsp)", semaphore /* argc */
	movzwl semaphore(%rip), %edi
	mov $SYS_exit_group, %eax
	syscall
END _start

	.section .probes, "aw"
semaphore:
	.short 0
