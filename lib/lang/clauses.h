/* Parsing what follows a probe's name: its list of fields, and its filter. */
#pragma once

#include "lang/probe_kind.h"
#include "lang/scanner.h"
#include "lang/syntax.h"

/* Parses from after the "(" of a field list to after its ")". */
int parse_fields(struct scanner *scanner, enum probe_kind kind, struct clauses *clauses);

/* Parses from after the "if" to the end of the text. */
int parse_filter(struct scanner *scanner, enum probe_kind kind, struct clauses *clauses);

void clauses_free(struct clauses *clauses);
