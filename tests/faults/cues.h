/* How the host and the monitor talk to the saboteur: by a system call that ignores its arguments.
 */
#pragma once

#include <stdbool.h>
#include <sys/syscall.h>

#define CUE_CALL SYS_getppid
#define CUE_MARK 0x5ab07a6eUL /* its first argument; the cue is the second */

enum cue {
	CUE_HOST,     /* this is the host, and its calls may fail from now on */
	CUE_MONITOR,  /* the same for the monitor */
	CUE_END,      /* the start is over, for both */
	CUE_ALLOCATE, /* it fails if the allocation is to; the third argument is who asks */
};

void cue(enum cue which);

/* How many blocks of the heap are in use. Always 0 where LeakSanitizer keeps watch instead. */
long blocks_in_use(void);
