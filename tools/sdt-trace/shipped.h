/* The probes of a shipped file, which serves every version of its runtime with what that has. */
#pragma once

#include "probes.h"

/* Whether it is a shipped file's marker that the target lacks, while it has others of that file. */
bool shipped_is_lacking(const struct probes *probes, const struct probe_spec *probe);

/* Names those markers, once. */
void shipped_tell_lacking(struct probes *probes);
