#include "sdt-trace/render/figures.h"

double figure_cost(struct printer *printer, const struct sdtrace_row *row,
		   enum sdtrace_figure figure)
{
	double cost = 0, whole = sdtrace_row_figure(row, figure).value;

	printer->costs->several_threads =
		sdtrace_get_stats(printer->probes->tracer)->has_several_threads;
	for (enum sdtrace_mechanism mechanism = SDTRACE_SITE_JUMP; mechanism <= SDTRACE_SITE_UPROBE;
	     mechanism++) {
		double hits = sdtrace_row_hits_within(row, figure, mechanism);
		double each = hits > 0 ? probe_cost_of(printer->costs, mechanism) : 0;

		if (each < 0)
			return -1;
		cost += hits * each;
	}
	return MIN(cost, whole);
}
