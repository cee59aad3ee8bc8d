/*
 * Functions that have several symbols, and code that serves several functions. Neither may change a
 * count without the user being told.
 */
#pragma once

#include "resolve/code_sites.h"
#include "resolve/matched_code.h"

/* Leaves out each subject that only passes its calls on to another of the same name. */
int subjects_drop_wrappers(struct code_search *search);

/* Gives a note to the sites of each subject whose code is another function's too. */
int sites_note_folding(struct code_search *search, struct folding_notes *notes);
