/*
 * The parts of the runtime in which the monitor has to know each instruction: the ways into and out
 * of a routine in C, the doorbell, and the end of a partial read or write. The ways into and out of
 * the rescue handler are here too. frame.h has the conventions.
 */
#include <asm/unistd.h>

#include "runtime/x86_64/frame.h"
#include "runtime/partial_io_frame.h"
#include "runtime/rescue.h"
#include "shm/layout.h"

#define SIG_SETMASK 2
#define SIGTRAP 5
#define SIGURG 23

.macro label name
	.globl runtime_\name
runtime_\name:
.endm

	.section .entry, "ax"

/*
 * Makes the calls for the rest of a partial read or write. It comes first and must not change, as a
 * thread can still be in it when a later attach writes the runtime anew.
 */
label partial_io
	syscall
label partial_io_first_returned
	mov %rax, PARTIAL_IO_FIRST(%rsp)
	cmp PARTIAL_IO_WHOLE_FIRST(%rsp), %rax
	jne 1f
	mov PARTIAL_IO_SECOND_ARGUMENTS(%rsp), %rsi
	mov PARTIAL_IO_SECOND_ARGUMENTS + 8(%rsp), %rdx
	mov PARTIAL_IO_NUMBER(%rsp), %rax
	syscall
label partial_io_second_returned
	mov %rax, PARTIAL_IO_SECOND(%rsp)
1:	mov PARTIAL_IO_DONE(%rsp), %rax
.irp result, PARTIAL_IO_FIRST, PARTIAL_IO_SECOND
	xor %ecx, %ecx
	cmp \result(%rsp), %rcx
	cmovl \result(%rsp), %rcx		/* an error adds nothing */
	add %rcx, %rax
.endr
	mov PARTIAL_IO_ARGUMENTS + 8(%rsp), %rsi
	mov PARTIAL_IO_ARGUMENTS + 16(%rsp), %rdx
	mov PARTIAL_IO_ARGUMENTS + 24(%rsp), %r10
	mov PARTIAL_IO_WAY_BACK(%rsp), %rcx
	lea PARTIAL_IO_SIZE(%rsp), %rsp
label partial_io_unframed
	jmp *%rcx
label partial_io_end

/*
 * Stops for the monitor without a trap: the thread sends itself a signal that is harmless if the
 * monitor is gone. The monitor takes the thread out of here, so the rest only runs in that case.
 * From doorbell_masked up to doorbell_end, the thread's own signal mask is in the frame.
 */
label ring_doorbell
	mov $SIG_SETMASK, %edi
	lea .Lall_but_doorbell(%rip), %rsi
	cmpq $0, runtime_rescue(%rip)
	je 1f
	lea .Lall_but_doorbell_and_trap(%rip), %rsi
1:	lea FRAME_SIGNAL_MASK(%rsp), %rdx
	mov $8, %r10d
	mov $__NR_rt_sigprocmask, %eax
	syscall
label doorbell_masked
	mov $__NR_gettid, %eax
	syscall
	mov %eax, %esi
	mov $__NR_getpid, %eax
	syscall
	mov %eax, %edi
	mov $SIGURG, %edx
	mov $DOORBELL_TRIES, %r8d
1:	mov $__NR_tgkill, %eax
	syscall
label doorbell_rung
	test %rax, %rax
	jnz 2f
	dec %r8d
	jnz 1b
2:	mov %rax, %r8
	mov $SIG_SETMASK, %edi
	lea FRAME_SIGNAL_MASK(%rsp), %rsi
	xor %edx, %edx
	mov $__NR_rt_sigprocmask, %eax
	syscall
label doorbell_end
	/* If a seccomp filter has refused the signal, a trap is the only way left. */
	test %r8, %r8
	jz 3f
	int3
3:	jmp *%r9

/* The address of a struct rescue, or 0. */
	.balign 8
label rescue
	.quad 0

/* The rescue handler has an entry for each action of the program's that it may stand in for. */
	.balign RESCUE_ENTRY_SIZE
label trap_entries
	.set action, 0
.rept RESCUE_ACTIONS
	mov $action, %ecx
	jmp 1f
	.balign RESCUE_ENTRY_SIZE
	.set action, action + 1
.endr
1:	mov runtime_rescue(%rip), %rdi
	jmp *(%rdi)

/* Goes on to the handler at %rcx, if there is one, as if the kernel had entered that. */
label trap_leave
	lea -8(%rdx), %rsp
	mov $SIGTRAP, %edi
	xor %eax, %eax
	jrcxz 1f
	jmp *%rcx
1:	ret

/* Unwinders know a signal frame by these very instructions. */
label trap_restorer
	mov $__NR_rt_sigreturn, %rax
	syscall

/*
 * Runs the routine at %r11, and goes back with the zero flag set if it has succeeded. From
 * `entered` up to `returned`, and in all compiled code, %rbp leads to the saved registers and to
 * the frame. Those registers are within the red zone while the stack pointer is above them.
 */
	.balign 16
label enter
	.set place, 0
.irp register, ROUTINE_SAVES
	.set place, place - 8
	mov %\register, place(%rsp)
.endr
	lea -ANCHOR_DEPTH(%rsp), %rbp
label entered
	lea -ROUTINE_SAVES_SIZE(%rsp), %rsp
	mov %rax, %rsi
	jmp *%r11

label return
	lea ANCHOR_DEPTH(%rbp), %rsp
	test %cl, %cl
	.set place, 0
.irp register, ROUTINE_SAVES
	.set place, place - 8
	mov place(%rsp), %\register
.endr
label returned
	jmp *%r9

	.section .rodata
	.balign 8
.Lall_but_doorbell:
	.quad ~(1 << (SIGURG - 1))
/* If the monitor dies, the program's handler may get the signal, and meet a breakpoint. */
.Lall_but_doorbell_and_trap:
	.quad ~(1 << (SIGURG - 1) | 1 << (SIGTRAP - 1))
