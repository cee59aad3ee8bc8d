/*
 * A provider's library as libstapsdt makes it: a row of stubs with no unwind entries, under symbols
 * that have no type and no size. The program takes a marker for enabled if its first byte has changed.
 */
#include "note.inc"

	.irp name, first, second, third
	.globl stub_\name
stub_\name:
	MARK \name, "8@%rdi"
	nop
	nop
	nop
	ret
	.endr
