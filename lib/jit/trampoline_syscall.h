/* The part of a trampoline that serves a hook on a system call. */
#pragma once

#include "jit/builder.h"

/* Rings the doorbell in the hook's cases of a stop. This comes before the probes' records. */
void emit_call_stops(struct builder *b);

/* Notes the time in the hook's cases of a wait. This comes after the records. */
void emit_call_note(struct builder *b);

/* Rings the doorbell for a call that concerns the rescue handler, if the process has that. */
void emit_signal_call_stops(struct builder *b);

/* If the monitor has died, takes its breakpoints out before the program's call could meet them. */
void emit_withdrawal(struct builder *b);
