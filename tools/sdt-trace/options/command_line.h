/* Reading the command line. */
#pragma once

#include "sdt-trace/options/options.h"

enum options_result {
	OPTIONS_RUN,
	OPTIONS_ANSWERED, /* --help or --version */
	OPTIONS_WRONG,	  /* and reported */
};

/* Free the options whatever the result. They point into argv. */
enum options_result options_parse(struct options *options, int argc, char **argv);
void options_free(struct options *options);
