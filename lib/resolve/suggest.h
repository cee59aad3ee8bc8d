/* Why a probe matched nothing, and what may have been meant. */
#pragma once

#include "lang/probe.h"
#include "resolve/known_names.h"

/* Fails with -ENOENT and a sentence: the probe matched nothing, and these names are nearest. */
int probe_explain_no_match(const struct probe_spec *probe, const struct known_names *names,
			   struct error *err);
