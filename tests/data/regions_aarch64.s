// Code for unit/aarch64/test_patch_region.c. Case NAME has its site at .LNAME.site, and expects the
// region from .LNAME.start to .LNAME.end. No function is declared, since none is needed.

.macro case name, instruction:vararg
.L\name\().site:
.L\name\().start:
	\instruction
.L\name\().end:
.endm

	.text
	case nop, nop
	case plain, add x0, x0, #1
	case before_target, sub x1, x1, #1
	case branch, cbnz x1, .Lbranch.site
	case literal, ldr x0, .Lnop.site
	case system_call, svc #0
	case return, ret

	case call, bl .Lnop.site
	case indirect_call, blr x1

	case landing, hint #34 // bti c
	case signing, hint #25 // paciasp
	case breakpoint, brk #0
	case signed_by_link, .inst 0xd63f0bdf // blraaz x30
	case unallocated, .inst 0x02000000

// Go fills the bottom of a large frame before it moves the stack pointer there.
	stp x29, x30, [x20, #-8]
	case filled_frame, mov sp, x20
	ldp x29, x30, [x20, #-8]
	case empty_frame, mov sp, x20

	.data
	case data, nop

	.section .note.GNU-stack, "", %progbits
