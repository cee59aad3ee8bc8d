/*
 * The parts of the runtime in which the monitor has to know each instruction: the ways into and out
 * of a routine in C, the doorbell, and the end of a partial read or write. The ways into and out of
 * the rescue handler are here too. frame.h has the conventions.
 */
#include <asm/unistd.h>

#include "runtime/aarch64/frame.h"
#include "runtime/partial_io_frame.h"
#include "runtime/rescue.h"
#include "shm/layout.h"

#define SIG_SETMASK 2
#define SIGTRAP 5
#define SIGURG 23
#define STREAMING_CONTROL s3_3_c4_c2_2

/* The top byte of a pointer is a tag. */

	.arch_extension sve

.macro label name
	.globl runtime_\name
runtime_\name:
.endm

.macro each_predicate access
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	\access p\n, [sp, #\n, mul vl]
	.endr
.endm

.macro each_vector access
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, \
		23, 24, 25, 26, 27, 28, 29, 30, 31
	\access z\n, [sp, #VECTOR_FRAME_VECTORS + \n, mul vl]
	.endr
.endm

	.section .entry, "ax"
	.balign 4

/*
 * Makes the calls for the rest of a partial read or write. It comes first and must not change, as a
 * thread can still be in it when a later attach writes the runtime anew. It keeps the flags.
 */
label partial_io
	svc #0
label partial_io_first_returned
	str x0, [sp, #PARTIAL_IO_FIRST]
	ldr x1, [sp, #PARTIAL_IO_WHOLE_FIRST]
	eor x1, x1, x0
	cbnz x1, 1f
	ldr x0, [sp, #PARTIAL_IO_ARGUMENTS]
	ldp x1, x2, [sp, #PARTIAL_IO_SECOND_ARGUMENTS]
	svc #0
label partial_io_second_returned
	str x0, [sp, #PARTIAL_IO_SECOND]
1:	ldr x0, [sp, #PARTIAL_IO_DONE]
	.irp result, PARTIAL_IO_FIRST, PARTIAL_IO_SECOND
	ldr x1, [sp, #\result]
	bic x1, x1, x1, asr #63			/* an error adds nothing */
	add x0, x0, x1
	.endr
	ldp x1, x2, [sp, #PARTIAL_IO_ARGUMENTS + 8]
	ldr x3, [sp, #PARTIAL_IO_ARGUMENTS + 24]
	ldr x17, [sp, #PARTIAL_IO_WAY_BACK]
	add sp, sp, #PARTIAL_IO_SIZE
label partial_io_unframed
	tbnz x17, #0, 2f			/* PARTIAL_IO_BY_RETURN */
	br x17
2:	and x17, x17, #-2
	ret x17					/* which, unlike a branch, needs no landing */
label partial_io_end

/*
 * Stops for the monitor without a trap: the thread sends itself a signal that is harmless if the
 * monitor is gone. The monitor takes the thread out of here, so the rest only runs in that case.
 * From doorbell_masked up to doorbell_end, the thread's own signal mask is in the frame.
 */
label ring_doorbell
	mov x8, #-1
	mov x7, x11

/*
 * Makes the system call in x8, or for -1 those of the doorbell, and goes back to x7.
 *
 * A system call would cut the scalable vectors short and clear the predicates, so they wait on the
 * stack, with the earlier stack pointer in x6. It would also end streaming mode, so such a hit is
 * left to the monitor.
 */
label system_call
	tbz x12, #HAS_STREAMING_MODE, 1f
	mrs x6, STREAMING_CONTROL
	tbz x6, #0, 1f
	brk #0
1:	mov x6, sp
label vectors_framed
	tbz x12, #HAS_SCALABLE_VECTORS, runtime_first_faults_saved
	addvl sp, sp, #-32
	addvl sp, sp, #-VECTOR_FRAME_VECTORS
	each_predicate str
	each_vector str
label vectors_saved
	rdffr p0.b
	str p0, [sp, #16, mul vl]
label first_faults_saved
	tbnz x8, #63, 1f
	svc #0
	b 2f

1:	mov x0, #SIG_SETMASK
	adr x1, .Lall_but_doorbell
	ldr x3, runtime_rescue
	cbz x3, .Lhas_mask
	adr x1, .Lall_but_doorbell_and_trap
.Lhas_mask:
	add x2, x6, #FRAME_SIGNAL_MASK
	mov x3, #8
	mov x8, #__NR_rt_sigprocmask
	svc #0
label doorbell_masked
	mov x8, #__NR_gettid
	svc #0
	mov x1, x0
	mov x8, #__NR_getpid
	svc #0
	mov x4, x0
	mov x2, #SIGURG
	mov x5, #DOORBELL_TRIES
	mov x8, #__NR_tgkill
3:	mov x0, x4
	svc #0
label doorbell_rung
	cbnz x0, 4f
	subs x5, x5, #1
	b.ne 3b
4:	mov x4, x0
	mov x0, #SIG_SETMASK
	add x1, x6, #FRAME_SIGNAL_MASK
	mov x2, #0
	mov x8, #__NR_rt_sigprocmask
	svc #0
label doorbell_end
	/* If a seccomp filter has refused the signal, a trap is the only way left. */
	cbz x4, 2f
	brk #0

2:	tbz x12, #HAS_SCALABLE_VECTORS, runtime_vectors_end
	ldr p0, [sp, #16, mul vl]
	wrffr p0.b
	each_predicate ldr
	each_vector ldr
	mov sp, x6
label vectors_end
	br x7

/* The address of a struct rescue, or 0. */
	.balign 8
label rescue
	.quad 0

/* The rescue handler has an entry for each action of the program's that it may stand in for. */
	.balign RESCUE_ENTRY_SIZE
label trap_entries
	.set action, 0
	.rept RESCUE_ACTIONS
	mov x3, #action
	b 1f
	.balign RESCUE_ENTRY_SIZE
	.set action, action + 1
	.endr
1:	mov x9, sp
	mov x10, x29
	mov x12, #0				/* the signal frame keeps the vectors */
	ldr x0, runtime_rescue
	ldr x4, [x0]
	br x4

/* Goes on to the handler at x16, if there is one, as if the kernel had entered that. */
label trap_leave
	mov sp, x9
	mov x29, x10
	mov x0, #SIGTRAP
	cbz x16, 1f
	br x16
1:	ret

/* Unwinders know a signal frame by these very instructions. */
label trap_restorer
	mov x8, #__NR_rt_sigreturn
	svc #0

/*
 * Runs the routine at x5, and goes back with the flags at "equal" if it has succeeded. From
 * `anchored` up to `returned`, and in all compiled code, x9 is the frame. From `entered` on, the
 * saved registers lie below it.
 */
label enter
	mov x3, x9
	mov x9, sp
label anchored
	stp x14, x15, [sp, #-ROUTINE_SAVES_SIZE]!
	stp x16, x17, [sp, #16]
	stp x19, x29, [sp, #32]
label entered
	mov x4, x13
	br x5

label return
	ldp x14, x15, [x9, #-ROUTINE_SAVES_SIZE]
	ldp x16, x17, [x9, #16 - ROUTINE_SAVES_SIZE]
	ldp x19, x29, [x9, #32 - ROUTINE_SAVES_SIZE]
	mov sp, x9
label returned
	mov x9, x3
	cmp x2, #0
	br x11

	.section .rodata
	.balign 8
.Lall_but_doorbell:
	.quad ~(1 << (SIGURG - 1))
/* If the monitor dies, the program's handler may get the signal, and meet a breakpoint. */
.Lall_but_doorbell_and_trap:
	.quad ~(1 << (SIGURG - 1) | 1 << (SIGTRAP - 1))
