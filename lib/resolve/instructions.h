/* The sites of single instructions: FUNCTION+OFFSET, FUNCTION+* and addresses. */
#pragma once

#include "resolve/code_sites.h"

int resolve_instructions(struct code_search *search);
