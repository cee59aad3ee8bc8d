/* Linked into a copy of the monitor, whose calls can then be failed from its main() on. */
#include "cues.h"

__attribute__((constructor)) static void begin(void)
{
	cue(CUE_MONITOR);
}
