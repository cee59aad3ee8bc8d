/* The keys by which a call's return finds what its entry has saved; see runtime/saved_table.h. */
#pragma once

#include "resolve/registry.h"

/* Gives the keys to those of the sites that save or use such values. False if memory ran out. */
MUST_CHECK bool saved_keys_add(const struct site_list *sites);
