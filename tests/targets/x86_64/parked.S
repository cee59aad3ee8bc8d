/* long call_at_marker(a, b, c, number): a system call inside the bytes that a jump would replace. */
#include "note.inc"

BEGIN call_at_marker
	mov %rcx, %rax
	xor %r8d, %r8d
	MARK parked
	syscall
	inc %r8d
	imul %r8, %rax /* 0 or doubled if the increment was skipped or repeated */
	ret
END call_at_marker
