/*
 * Trampolines: generated code that writes a hit's records to the thread's ring.
 *
 * The jump at a patch point leads here. A trampoline steps the stack pointer past the red zone and
 * saves its scratch registers and the flags in a frame. It applies the filters, finds the thread's
 * ring by a hash of the thread pointer, and writes the records past the ring's head. Then one store
 * to the head commits them. It restores the registers, and jumps on to the relocated code. Whatever
 * is rare or long, such as finding room or copying a string, it leaves to a routine of the runtime.
 *
 * A thread must not stay in a trampoline: a signal handler could hit a probe while a record is half
 * written, and the code is thrown away when the probes change. Blocking signals would cost two
 * system calls a hit. But ptrace stops a thread for each signal before any handler runs, so the
 * monitor takes it out instead, at whichever instruction it is. It does the same for a fault in a
 * trampoline, and at a detach.
 *
 * That works because nothing counts until the commit, and all else can be undone or done again:
 *
 *  1. If the thread is in the runtime, runtime_leave() brings it back to the trampoline. A routine
 *     is compiled C, so nothing is known of its instructions. But the way in has saved, just below
 *     the frame, all else that C may change, and one register points there throughout.
 *  2. trampoline_leave() looks the pc up among the marks that the build has left. They say whether
 *     the frame exists, whether it holds the registers yet, and whether the commit is past.
 *  3. The thread now has the registers that it had at the site. If its hit is recorded, it goes on
 *     in the relocated code. If not, it goes back to the site, and the hit starts again.
 *
 * A trampoline that needs the monitor rings the doorbell: the thread sends itself SIGURG, and is
 * taken out in the same way. Unlike a trap, that signal is harmless if the monitor has died.
 */
#pragma once

#include "arch/syscall.h"
#include "base/vec.h"
#include "jit/leave.h"
#include "jit/request.h"
#include "runtime/image.h"

/* The system calls that trampolines and the runtime may make, off the fast path. */
const int64_t *runtime_system_calls(size_t *count);

/* Those that they make besides for a program with NEEDS_KERNEL. */
const struct system_call *runtime_questions(size_t *count);

/* Whether trampolines can read the thread pointer. If not, they take it to be 0. */
bool trampoline_sees_thread_pointer(void);

/* Why no trampoline can run the plan's program, so that the site needs a breakpoint; or NULL. */
const char *trampoline_why_not(const struct plan *plan);

/* The bytes by which the program's waiting operands make a trampoline's frame larger. */
size_t trampoline_extra_stack(const struct plan *plan);

/* A guess, on the large side, at the bytes of code that the plan adds to a trampoline. */
size_t trampoline_likely_size(const struct plan *plan);

/* Appends the code. -ENOMEM, or -ENOTSUP if it is too large or out of reach. */
int trampoline_build(const struct trampoline_request *request, struct bytes *code,
		     struct trampoline_map *map);
