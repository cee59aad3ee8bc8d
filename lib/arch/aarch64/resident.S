/*
 * The routines that captures share. They are data here, and run as a copy in the target.
 *
 * The monitor may take a thread out at any instruction and have it start the hit again, so every
 * step can be repeated. ring/writer.c does the same work in C.
 */
#include <asm/unistd.h>

#include "arch/aarch64/frame.h"
#include "ring/layout.h"

#define FUTEX_WAIT 0
#define FUTEX_TID_MASK 0x3fffffff
#define CLOCK_MONOTONIC 1
#define SIG_SETMASK 2
#define SIGURG 23
#define EINVAL 22
#define STREAMING_CONTROL s3_3_c4_c2_2

/* The kernel keeps twice this much free for the first thread's stack to grow into. */
#define FIRST_STACK_REACH (64 << 20)

#define REGION_SIZE [sp, #FRAME_FIRST]
#define NEEDED [sp, #FRAME_RECORD]
#define KEY [sp, #FRAME_TICKS]

	.arch_extension sve

.macro label name
	.globl resident_\name
	.hidden resident_\name
resident_\name:
.endm

.macro in_region to, offset
	add \to, x13, #(\offset) >> 12, lsl #12
	add \to, \to, #(\offset) & 0xfff
.endm

/* Loads a count from the region, which may hold anything. */
.macro load_count to, from, most
	ldr \to, [x13, #\from]
	cmp \to, #\most
	b.hi .Linert
.endm

.macro if_monitor_dead target
	ldr w0, [x13, #REGION_ALIVE]
	tst w0, #FUTEX_TID_MASK
	b.eq \target
.endm

/* `ids` is a pid and a tid. */
.macro if_nobody_would_read base, ids, target
	ldr w0, [x13, #REGION_READER]
	ldr w1, [\base, #\ids + 4]
	cmp w0, w1
	b.eq \target
	cmn w0, #-(READER_STUCK)
	b.eq \target
.endm

/* Changes x0 and x6 to x8. */
.macro system_call number
	mov x8, #\number
	adr x7, . + 8
	b .Lsystem_call
.endm

/* Moves the head on by a register's worth, from where x2 says that it is. */
.macro advance_head by
	add x2, x2, \by
	add x0, x10, #RING_HEAD
	stlr x2, [x0]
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

	.section .rodata
	.balign 16
label start

/*
 * Makes a system call for the rest of a transfer. It comes first and must not change, as a thread
 * can still be in it when a later attach writes these routines anew.
 */
label transfer
	svc #0
label transfer_returned
	bic x2, x0, x0, asr #63			/* an error adds nothing */
	ldr x1, [sp, #TRANSFER_DONE]
	add x0, x1, x2
label transfer_summed
	ldp x1, x2, [sp, #TRANSFER_BUFFER]
	ldr x17, [sp, #TRANSFER_RETURN]
	add sp, sp, #TRANSFER_SIZE
label transfer_last
	ret x17					/* which, unlike a branch, needs no landing */

/*
 * A system call would cut the scalable vectors short and clear the predicates, so they wait on the
 * stack, with the frame in x6. It would also end streaming mode: that hit is left to the monitor.
 */
.Lsystem_call:
	tbz x12, #HAS_STREAMING_MODE, 1f
	mrs x6, STREAMING_CONTROL
	tbz x6, #0, 1f
	brk #0
1:	tbnz x12, #HAS_SCALABLE_VECTORS, 2f
	svc #0
	br x7
2:	mov x6, sp
label vectors_framed
	addvl sp, sp, #-32
	addvl sp, sp, #-VECTOR_FRAME_VECTORS
	each_predicate str
	each_vector str
label vectors_saved
	rdffr p0.b
	str p0, [sp, #16, mul vl]
label first_faults_saved
	svc #0
	ldr p0, [sp, #16, mul vl]
	wrffr p0.b
	each_predicate ldr
	each_vector ldr
	mov sp, x6
label vectors_end
	br x7

/* Returns the time in x0. */
label read_clock
	mov x0, #CLOCK_MONOTONIC
	add x1, sp, #FRAME_SCRATCH
	system_call __NR_clock_gettime
	ldp x0, x1, [sp, #FRAME_SCRATCH]
	ldr x2, .Lsecond
	madd x0, x0, x2, x1
	br x11

/*
 * Finds the thread's ring, unless x10 has it, and makes room for NEEDED bytes. Returns with the
 * ring in x10 and 0 in x0, or with a counter in x0 that the caller adds the dropped records to.
 */
label find_ring
	ldr x0, [x10, #RING_KEY]
	ldr x1, KEY
	cmp x0, x1
	b.eq resident_make_room
.Lfind_thread:
	in_region x4, REGION_THREADS
	load_count w2, REGION_SOLE_THREAD, REGION_MAX_THREADS
	add x9, x4, x2, lsl #THREAD_SHIFT
	sub x9, x9, #1 << THREAD_SHIFT
	cbnz w2, .Lhave_thread

	load_count w2, REGION_THREAD_COUNT, REGION_MAX_THREADS
	add x5, x4, x2, lsl #THREAD_SHIFT
	ldr x1, KEY
	mov x9, x4
1:	cmp x9, x5
	b.hs .Lby_tid
	ldr x0, [x9, #THREAD_KEY]
	cmp x0, x1
	b.eq .Lhave_thread
	add x9, x9, #1 << THREAD_SHIFT
	b 1b

	/* It shares its thread pointer, or has changed it. Either way its old key is no good. */
.Lby_tid:
	system_call __NR_gettid
	mov x9, x4
1:	cmp x9, x5
	b.hs .Lno_ring
	ldr w1, [x9, #THREAD_OWN_TID]
	cmp w0, w1
	b.eq 2f
	add x9, x9, #1 << THREAD_SHIFT
	b 1b
2:	str xzr, [x9, #THREAD_KEY]
	str xzr, KEY

.Lhave_thread:
	ldr w0, [x9, #THREAD_MUTED]
	cbnz w0, .Linert
	ldr w2, [x9, #THREAD_RING]
	subs w2, w2, #1
	b.hs .Lhave_ring

	/* An earlier try may have claimed a ring and got no further. */
	load_count w3, REGION_RING_COUNT, REGION_MAX_RINGS
	ldr w1, [x9, #THREAD_SERIAL]
	add x4, x13, #REGION_OWNERS
	mov w2, #0
1:	cmp w2, w3
	b.hs 2f
	ldr w0, [x4, x2, lsl #2]
	cmp w0, w1
	b.eq .Lhave_ring
	add w2, w2, #1
	cmp w0, #OWNER_NEVER
	b.ne 1b
2:	mov w2, #0
3:	cmp w2, w3
	b.hs .Lpool_empty
	add x5, x4, x2, lsl #2
4:	ldaxr w0, [x5]				/* the reader has cleared a ring before it frees it */
	cmp w0, #OWNER_FREE
	b.hi 5f
	stlxr w0, w1, [x5]
	cbnz w0, 4b
	b .Lhave_ring
5:	add w2, w2, #1
	b 3b

.Lhave_ring:
	and w2, w2, #REGION_MAX_RINGS - 1
	in_region x10, REGION_RINGS
	add x10, x10, x2, lsl #RING_SHIFT
	ldr x0, [x9, #THREAD_IDS]
	str x0, [x10, #RING_IDS]
	in_region x0, REGION_PLACES
	ldr x0, [x0, x2, lsl #3]
	str x0, [x10, #RING_PLACE]
	add w0, w2, #1
	str w0, [x9, #THREAD_RING]
	ldr x0, KEY
	str x0, [x10, #RING_KEY]
	cbz x0, resident_make_room
	ldr x1, .Lmultiplier
	mul x0, x0, x1
	lsr x0, x0, #64 - REGION_INDEX_BITS
	in_region x1, REGION_INDEX
	strh w2, [x1, x0, lsl #1]

/* The same, for a thread whose ring is in x10. */
label make_room
	str xzr, [x10, #RING_LIMIT]
	ldr x1, [x10, #RING_PLACE]
	mov x5, #1
	lsl x5, x5, x1				/* the ring's size */
	and x1, x1, #~PLACE_SIZE_MASK		/* its offset */
	adds x0, x1, x5
	b.cs .Linert
	ldr x2, REGION_SIZE
	cmp x0, x2
	b.hi .Linert
	cmp x5, #RECORD_SIZE
	b.lo .Linert
	ldr x0, NEEDED
	add x0, x0, #RECORD_SIZE
	cmp x0, x5
	b.hi .Ldrop

	ldr x2, [x10, #RING_HEAD]
	sub x4, x5, #8
	and x4, x4, x2				/* the position in the ring */
	add x1, x1, x4				/* and in the region */
	add x3, x10, #RING_TAIL
	ldar x3, [x3]				/* the reader is done with all below it */
	add x3, x3, x5
	sub x3, x3, x2				/* free bytes */
	sub x5, x5, x4				/* bytes to the ring's end */
	ldp x6, x7, [x10, #RING_LOST]
	cmp x6, x7
	b.ne 1f
	sub x0, x0, #RECORD_SIZE
1:	cmp x0, x5
	b.hi .Lwrap
	cmp x0, x3
	b.hi .Lfull
	cmp x6, x7
	b.ne .Lnote_loss

	sub x1, x1, x2
	str x1, [x10, #RING_BIAS]
	cmp x3, x5
	csel x3, x5, x3, hi
	add x3, x3, x2
	str x3, [x10, #RING_LIMIT]
	mov x0, #0
	br x11

.Lnote_loss:
	add x1, x13, x1
	mov w0, #RECORD_LOSS
	mov w3, #RECORD_SIZE
	stp w0, w3, [x1]
	str x6, [x1, #8]
	advance_head x3
	str x6, [x10, #RING_LOST_NOTED]
	b resident_make_room

.Lwrap:
	cmp x5, x3
	b.hi .Lfull
	add x1, x13, x1
	mov w0, #RECORD_PAD
	stp w0, w5, [x1]
	advance_head x5
	b resident_make_room

.Lfull:
	ldr w0, [x13, #REGION_WAIT_FOR_ROOM]
	cmp w0, #1
	b.ne .Ldrop
	if_monitor_dead .Linert
	if_nobody_would_read x10, RING_IDS, .Ldrop
	add x0, x10, #RING_WAITING
	mov x1, #FUTEX_WAIT
	mov x2, #1
	str w2, [x0]
	adr x3, .Lroom_timeout
	system_call __NR_futex
	b resident_make_room

.Lpool_empty:
	ldr w0, [x13, #REGION_WAIT_FOR_RING]
	cmp w0, #1
	b.ne .Lno_ring
	if_monitor_dead .Linert
	if_nobody_would_read x9, THREAD_IDS, .Lno_ring
	add x0, x13, #REGION_WAIT_FOR_RING
	mov x1, #FUTEX_WAIT
	mov x2, #1
	adr x3, .Lring_timeout
	system_call __NR_futex
	b .Lfind_thread

.Ldrop:
	add x0, x10, #RING_LOST
	br x11
.Lno_ring:
	add x0, x13, #REGION_LOST
	br x11
.Linert:
	add x0, sp, #FRAME_SCRATCH
	br x11

/*
 * These copy at most x1 bytes from x0 to a data field at x9, and step x9 past it. A string is read
 * in aligned words, which never reach into another page or another tag's granule.
 */
label copy_string
	mov x2, #0
	add x3, x9, #8
	mov x6, #0x0101010101010101
1:	cmp x2, x1
	b.hs .Lcopied
	add x4, x0, x2
	add x5, x2, #8
	tst x4, #7
	ccmp x5, x1, #2, eq			/* "higher" unless it is aligned */
	b.hi 2f
	ldr x4, [x4]
	str x4, [x3, x2]
	sub x7, x4, x6
	bic x7, x7, x4
	ands x7, x7, x6, lsl #7			/* its lowest bit is in the first NUL */
	b.ne 3f
	mov x2, x5
	b 1b
2:	ldrb w4, [x4]
	strb w4, [x3, x2]
	cbz w4, .Lcopied
	add x2, x2, #1
	b 1b
3:	rbit x7, x7
	clz x7, x7
	add x2, x2, x7, lsr #3
	b .Lcopied

label copy_bytes
	mov x2, #0
	add x3, x9, #8
1:	add x5, x2, #8
	cmp x5, x1
	b.hi 2f
	ldr x4, [x0, x2]
	str x4, [x3, x2]
	mov x2, x5
	b 1b
2:	cmp x2, x1
	b.hs .Lcopied
	ldrb w4, [x0, x2]
	strb w4, [x3, x2]
	add x2, x2, #1
	b 2b

.Lcopied:
	str x2, [x9]
	add x2, x2, #7
	and x2, x2, #-8
	add x9, x3, x2
	br x11

/*
 * Copies at most x1 bytes of the stack to x9, and then their count, and steps x9 past both. The
 * first thread's stack ends at x0, and C libraries put the thread pointer above others.
 *
 * Any other stack can end anywhere, and a fault costs the program its handler if the signal is
 * blocked. So the kernel is asked about each page: it reads a signal set before it finds that the
 * request is not valid. The answer is only kept for pages that reach up to the thread pointer.
 */
label copy_stack
	add x2, sp, #FRAME_SIZE
	mrs x5, tpidr_el0
	sub x5, x5, x2
	sub x0, x0, x2
	cmp x5, x1
	csel x1, x5, x1, lo
	cmp x0, x1
	csel x1, x0, x1, lo
	mov x3, #FIRST_STACK_REACH
	cmp x0, x3
	b.lo .Lreadable
	ldr x3, [x10, #RING_STACK_SEEN]
	cmp x5, x3
	b.ls .Lreadable

	sub x0, x5, x1
	cmp x0, x3				/* does the copy reach what has been seen? */
	csel x5, x3, x5, hi
	add x4, x2, x1
	add x1, x2, #4095
	and x1, x1, #-4096
	mov x2, #0
	mov x3, #8
1:	cmp x1, x4
	b.hs 2f
	mov x0, #-1
	system_call __NR_rt_sigprocmask
	cmn x0, #EINVAL
	b.ne 3f
	add x1, x1, #4096
	b 1b
2:	mov x1, x4
	str x5, [x10, #RING_STACK_SEEN]
3:	add x2, sp, #FRAME_SIZE
	sub x1, x1, x2

.Lreadable:
	and x1, x1, #-8
	add x3, x9, x1
	tbz x1, #3, 2f
	ldr x4, [x2], #8
	str x4, [x9], #8
	b 2f
1:	ldp x4, x5, [x2], #16
	stp x4, x5, [x9], #16
2:	cmp x9, x3
	b.lo 1b
	str x1, [x9], #8
	br x11

/*
 * Stops for the monitor without a trap: the thread sends itself a signal that is harmless if the
 * monitor is gone. The monitor takes it out of here, so the rest only runs in that case. It rings
 * at the start of a function, where no scalable register holds anything.
 */
label ring_doorbell
	mov x0, #SIG_SETMASK
	adr x1, .Lall_but_doorbell
	add x2, sp, #FRAME_TICKS
	mov x3, #8
	mov x8, #__NR_rt_sigprocmask
	svc #0
label doorbell_masked
	mov x8, #__NR_gettid
	svc #0
	mov x1, x0
	mov x8, #__NR_getpid
	svc #0
	mov x2, #SIGURG
	mov x8, #__NR_tgkill
	svc #0
label doorbell_rung
	mov x4, x0
	mov x0, #SIG_SETMASK
	add x1, sp, #FRAME_TICKS
	mov x2, #0
	mov x8, #__NR_rt_sigprocmask
	svc #0
label doorbell_end
	/* If a seccomp filter has refused the signal, a trap is the only way left. */
	cbz x4, 1f
	brk #0
1:	br x11

	.balign 8
.Lmultiplier:
	.quad KEY_MULTIPLIER
.Lsecond:
	.quad 1000000000
.Lall_but_doorbell:
	.quad ~(1 << (SIGURG - 1))
.Lroom_timeout:
	.quad 0, 20000000
.Lring_timeout:
	.quad 0, 1000000
label end

	.section .note.GNU-stack, "", %progbits

/* One object without this note would turn branch protection off for the whole library. */
	.section .note.gnu.property, "a"
	.balign 8
	.long 4, 16, 5 /* sizes of name and value, NT_GNU_PROPERTY_TYPE_0 */
	.asciz "GNU"
	.long 0xc0000000, 4, 3, 0 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI and PAC */
