/* A program without libc whose first instruction is a marker. It exits with its semaphore. */
#include "macros.inc"

#include <sys/syscall.h>

BEGIN _start
	MARK bare, "8@[sp]", semaphore /* argc */
	adrp x0, semaphore
	ldrh w0, [x0, :lo12:semaphore]
	mov x8, SYS_exit_group
	svc 0
END _start

	.section .probes, "aw"
	.balign 2
semaphore:
	.short 0
