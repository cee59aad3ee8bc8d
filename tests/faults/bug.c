/* Linked into a copy of the monitor, which then makes a forbidden change of state at a clone. */
#include "monitor/ptrace/thread.h"

/* The linker's --wrap gives these their names. */
void real_on_clone(struct thread *parent) __asm__("__real_lifecycle_on_clone");
void buggy_on_clone(struct thread *parent) __asm__("__wrap_lifecycle_on_clone");

void buggy_on_clone(struct thread *parent)
{
	thread_set_state(parent, THREAD_NEW);
	thread_set_state(parent, THREAD_STOPPED);
	real_on_clone(parent);
}
