#include "monitor/open_request.h"

#include <stdarg.h>
#include <stdio.h>

void open_request_fail(struct open_request *request, struct host_link *host,
		       const struct error *err)
{
	if (!request->open)
		host_warn(host, 0, "%s", err->text);
	else if (!request->error.code)
		request->error = *err;
}

void launch_settle(struct launch *launch, pid_t pid, int code, const char *format, ...)
{
	va_list args;

	if (pid != launch->pid)
		return;
	va_start(args, format);
	vsnprintf(launch->result.text, sizeof(launch->result.text), format, args);
	va_end(args);
	launch->result.code = code;
	launch->pid = 0;
}
