/*
 * Why a probe on a function, an address or a line matched nothing. The files are read again for it,
 * so that probes which do match pay nothing.
 */
#pragma once

#include "lang/probe.h"
#include "resolve/known_names.h"

/*
 * Both functions fail with -ENOENT and a sentence. The first searches the files met so far, and the
 * second one file.
 */
int explain_no_code(const struct probe_spec *probe, const struct known_names *names,
		    struct error *err);
int explain_no_code_in(const struct probe_spec *probe, struct object *object, struct error *err);
