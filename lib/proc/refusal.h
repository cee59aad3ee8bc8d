/*
 * The kernel answers every refusal to trace with one errno. This module finds the rule it applied.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/*
 * After ptrace or /proc refused access to `pid` with `code`: fails with a sentence that names the
 * rule (gone, zombie, kernel thread, another tracer, owner, not dumpable, Yama) and the way out.
 */
int process_explain_refusal(pid_t pid, int code, struct error *err);
