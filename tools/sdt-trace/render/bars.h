/* A row's distribution as bars of text. */
#pragma once

#include "sdt-trace/render/printer.h"

void bars_add(struct printer *printer, const struct sdtrace_row *row);
