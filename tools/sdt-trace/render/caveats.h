/* The lines under a table of text that say what its figures lack, leave out or include. */
#pragma once

#include "sdt-trace/render/format.h"

void caveats_add(struct printer *printer, const struct report *report);
