/* The little that sdt-trace must see in probe text by itself. The library does the parsing. */
#pragma once

#include "tool.h"

#define SPACES " \t\v\f\r\n"

/* The length of the quoted string at `text`, or else 1. */
size_t probe_text_token(const char *text);

bool probe_text_has_filter(const char *text);

/* Whether it is a probe on the entries of whole functions. */
bool probe_text_names_entries(const char *text);

/* For such a probe, a new text for the returns, which ends in `fields`. */
char *probe_text_of_returns(const char *text, const char *fields);

/* Whether `text` is a probe on the returns of just the functions that `entry` names. */
bool probe_text_is_return_of(const char *text, const char *entry);

/* Whether the texts alone show that two probes fire together, whatever fields they list. */
bool probe_text_same_hits(const char *text, const char *other);
