/* The filter that follows "if", and the fields that it needs at each site. */
#pragma once

#include "lang/parsed.h"

/* Parses from after the "if" to the end of the text. */
int condition_parse(struct scanner *scanner, struct probe_spec *probe);

void filter_free(struct filter *filter);
