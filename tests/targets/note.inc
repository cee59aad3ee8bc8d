/* Hand-written markers of the provider "test", for what no compiler can be made to emit. */

/* `shift` is added to all three addresses, as if the file had been moved after linking. */
.macro NOTE name, site, operands, semaphore=0, shift=0
	.pushsection .note.stapsdt, "", @note
	.balign 4
	.long 8, .Lend\@ - .Lbody\@, 3
	.asciz "stapsdt"
.Lbody\@:
	.quad \site + \shift, note_base + \shift
	.ifc \semaphore, 0
	.quad 0
	.else
	.quad \semaphore + \shift
	.endif
	.asciz "test", "\name", "\operands"
.Lend\@:
	.balign 4
	.popsection
.endm

.macro MARK name, operands="", semaphore=0, shift=0
.Lsite\@:
	nop
	NOTE \name, .Lsite\@, "\operands", \semaphore, \shift
.endm

.macro BEGIN function, section=.text
	.section \section, "ax"
	.globl \function
	.type \function, @function
\function:
	.cfi_startproc
.endm

.macro END function
	.cfi_endproc
	.size \function, . - \function
.endm

	.section .stapsdt.base, "a"
note_base:
	.byte 0

	.section .note.GNU-stack, "", @progbits
	.text
