/* long call_at_marker(a, b, c, number): a system call right after a marker. */
#include "macros.inc"

BEGIN call_at_marker
	mov x8, x3
	mov x9, 0
	MARK parked
	svc 0
	add x9, x9, 1
	mul x0, x0, x9 /* 0 or doubled if the addition was skipped or repeated */
	ret
END call_at_marker
