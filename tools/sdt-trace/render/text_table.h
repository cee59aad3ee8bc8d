/* A table as text: its columns, and under them all that it lacks or leaves out. */
#pragma once

#include "sdt-trace/render/format.h"

void text_before_rows(struct printer *printer, const struct report *report);
void text_row(struct printer *printer, const struct report *report, const struct sdtrace_row *row);
void text_after_rows(struct printer *printer, const struct report *report);
