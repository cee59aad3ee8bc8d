/* Which answer the options ask for together, and whether they agree with each other. */
#pragma once

#include "sdt-trace/options/options.h"

/* Fills in what the options imply. Returns what is wrong or missing, or NULL. */
const char *answer_settle(struct options *options);

/* The table that gives the answer. False if the hits are printed as they come, and need none. */
bool answer_describe_table(const struct options *options, struct sdtrace_table_options *out);
