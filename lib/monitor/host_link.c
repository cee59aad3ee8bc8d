#include "monitor/host_link.h"

#include <stdarg.h>
#include <stdio.h>

#include "arch/counter.h"
#include "base/shortage.h"

uint64_t host_ticks(const struct host_link *host)
{
	return host->settings->use_counter ? counter_read() : monotonic_ns();
}

void host_flush(struct host_link *host)
{
	channel_flush(&host->channel);
	if (!channel_has_output(&host->channel) && host->regions->unsent_since)
		regions_set_unsent_since(host->regions, 0);
}

void host_flush_before_hits(struct host_link *host)
{
	channel_flush(&host->channel);
	if (channel_has_output(&host->channel) && !host->regions->unsent_since)
		regions_set_unsent_since(host->regions, host_ticks(host));
}

static void send_sideband(struct host_link *host, struct message message, const char *text)
{
	message.type = MESSAGE_SIDEBAND;
	message.sideband.ticks = host_ticks(host);
	channel_send_text(&host->channel, message, text, -1);
	host_flush_before_hits(host);
}

void host_notify(struct host_link *host, enum sdtrace_event_type type, pid_t pid, pid_t tid,
		 int value, const char *text)
{
	send_sideband(host, (struct message){.sideband = {type, pid, tid, value}}, text);
}

/* ---- Warnings ---- */

#define WARNING_MAX 2048

static void warn_once(struct host_link *host, struct message message, const char *text)
{
	uint64_t key = hash_bytes(0, text, strlen(text));

	if (map_get(&host->warned, key))
		return;
	if (!map_put(&host->warned, key, host))
		host->channel.failure = -ENOMEM;
	message.sideband.type = SDTRACE_EVENT_WARNING;
	send_sideband(host, message, text);
}

void host_warn(struct host_link *host, pid_t pid, const char *format, ...)
{
	char text[WARNING_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	warn_once(host, (struct message){.sideband.pid = pid}, text);
}

void host_warn_of_gap(struct host_link *host, pid_t pid, const char *format, ...)
{
	char text[WARNING_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	warn_once(host, (struct message){.sideband = {.pid = pid, .is_gap = true}}, text);
}

void host_warn_of(struct host_link *host, pid_t pid, const struct error *cause, const char *effect)
{
	int shortage = is_shortage(cause->code) ? cause->code : 0;
	char text[WARNING_MAX];

	snprintf(text, sizeof(text), "%s; %s", cause->text, effect);
	warn_once(host,
		  (struct message){.sideband = {.pid = pid, .value = shortage, .is_gap = true}},
		  text);
}

void host_link_close(struct host_link *host)
{
	map_free(&host->warned);
	channel_close(&host->channel);
}
