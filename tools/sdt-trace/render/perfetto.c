#include "sdt-trace/render/perfetto.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "sdt-trace/render/json_parts.h"
#include "sdt-trace/render/text_parts.h"

#define NAME_CHECK_NS (NS_PER_SECOND / 10) /* a thread often names itself after it has begun */
#define COMM_MAX 64
#define FIRST_GOROUTINE_TID (UINT64_C(1) << 30) /* beyond the ids of threads */

struct thread_name {
	uint64_t next_check;
	char text[COMM_MAX];
};

static void start_document(struct printer *printer)
{
	if (!printer->started)
		buffer_add_text(printer->out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n");
	printer->started = true;
}

static void add_microseconds(struct buffer *out, const char *before, uint64_t nanoseconds)
{
	add_number_after(out, before, nanoseconds / 1000);
	buffer_add_text(out, ".");
	buffer_commit(out, put_padded(buffer_reserve(out, 3), nanoseconds % 1000, 3));
}

static void start_event(struct printer *printer, const char *phase, const struct lane *lane,
			uint64_t time)
{
	struct buffer *out = printer->out;

	buffer_add_text(out, printer->started ? ",\n" : "");
	start_document(printer);
	add_string_after(out, "{\"ph\":", phase);
	add_microseconds(out, ",\"ts\":", time);
	add_number_after(out, ",\"pid\":", (uint64_t)lane->pid);
	add_number_after(out, ",\"tid\":",
			 lane->goroutine
				 ? FIRST_GOROUTINE_TID + lane->goroutine % FIRST_GOROUTINE_TID
				 : (uint64_t)(lane->tid ? lane->tid : lane->pid));
	buffer_add_text(out, *phase == 'i' ? ",\"s\":\"t\"" : "");
}

static void print_name(struct printer *printer, const struct lane *lane, const char *kind,
		       const char *name)
{
	start_event(printer, "M", lane, 0);
	add_string_after(printer->out, ",\"name\":", kind);
	add_string_after(printer->out, ",\"args\":{\"name\":", name);
	buffer_add_text(printer->out, "}}");
}

static bool read_name(const struct lane *lane, char text[COMM_MAX])
{
	char path[sizeof("/proc//task//comm") + 2 * (size_t)PUT_NUMBER_MAX];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/comm", lane->pid, lane->tid);

	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, text, COMM_MAX);

	if (fd >= 0)
		close(fd);
	if (size > 0)
		text[size - 1] = '\0';
	return size > 0;
}

static void name_thread(struct printer *printer, pid_t pid, pid_t tid, uint64_t time, bool now)
{
	struct thread_name *name =
		or_exit(map_obtain(&printer->names, (uint64_t)tid, sizeof(*name)));
	struct lane lane = {.pid = pid, .tid = tid};
	char text[COMM_MAX];

	if (time < name->next_check && !now)
		return;
	name->next_check = time + NAME_CHECK_NS;
	if (!read_name(&lane, text) || !strcmp(text, name->text))
		return;
	memcpy(name->text, text, sizeof(text));
	print_name(printer, &lane, "thread_name", text);
	if (tid == pid)
		print_name(printer, &lane, "process_name", text);
}

/* Only the goroutines that were named last are remembered, as naming one twice does no harm. */
static void name_goroutine(struct printer *printer, const struct lane *lane)
{
	uint64_t key = (uint64_t)lane->pid << 32 ^ lane->goroutine;
	uint64_t *named = &printer->named_goroutines[key % ARRAY_SIZE(printer->named_goroutines)];
	char text[sizeof("goroutine ") + PUT_NUMBER_MAX];

	if (*named == key)
		return;
	*named = key;
	snprintf(text, sizeof(text), "goroutine %" PRIu64, lane->goroutine);
	print_name(printer, lane, "thread_name", text);
}

/* The flag and the stack go inside "args", as viewers show nothing else. */
static void end_event(struct printer *printer, const struct record *record, const char *flag)
{
	struct buffer *out = printer->out;
	bool any = record->value_count;

	json_add_args(out, record);
	out->count--;
	if (record->frame_count) {
		printer->scratch.count = 0;
		printer->out = &printer->scratch;
		text_add_stack(printer, record, 0);
		printer->out = out;
		buffer_add_text(out, any ? ",\"(stack)\":" : "\"(stack)\":");
		json_add_string(out, printer->scratch.items, printer->scratch.count - 1);
		any = true;
	}
	if (flag) {
		add_string_after(out, any ? "," : "", flag);
		buffer_add_text(out, ":true");
	}
	buffer_add_text(out, "}}");
}

static void add_function(struct buffer *out, const struct span *span)
{
	add_string_after(out, ",\"cat\":\"function\",\"name\":", function_of(span->site));
}

/* The first string says the most: a Python function's name, or the text of a query. */
static void add_marker(struct buffer *out, const struct span *span)
{
	const struct value *value = span->start->values, *end = value + span->start->value_count;
	const char *name = span->site->name;

	while (value < end && (value->error || value->type != SDTRACE_TYPE_STRING))
		value++;
	buffer_add_text(out, ",\"cat\":");
	json_add_string(out, name, marker_stem(name));
	buffer_add_text(out, ",\"name\":");
	if (value < end)
		json_add_string(out, value->data, value->size);
	else
		json_add_string(out, name, marker_stem(name));
}

/* A marker's span is printed at its end: one that never ends must not enclose all that follows. */
static void open_span(struct printer *printer, const struct lane *lane)
{
	const struct span *span = lane_top(lane);

	if (span->site->kind != SDTRACE_KIND_ENTRY)
		return;
	if (lane->goroutine && lane->spans.count == 1)
		name_goroutine(printer, lane);
	start_event(printer, "B", lane, span_shown_at(span));
	add_function(printer->out, span);
	end_event(printer, span->start, span->resumed_at ? "resumed" : NULL);
}

static void close_span(struct printer *printer, const struct lane *lane, const struct ending *end)
{
	static const char *const flags[] = {[ENDING_UNSEEN] = "unfinished",
					    [ENDING_TAIL_CALL] = "tail_call",
					    [ENDING_SUSPENDED] = "suspended"};
	const struct span *span = lane_top(lane);
	const char *flag = flags[end->kind];

	if (span->site->kind == SDTRACE_KIND_ENTRY) {
		start_event(printer, "E", lane,
			    end->kind == ENDING_UNSEEN ? lane->last_time : end->time);
		add_function(printer->out, span);
		end_event(printer, flag ? &(struct record){0} : end->record, flag);
		return;
	}
	start_event(printer, flag ? "i" : "X", lane, span->time);
	if (!flag)
		add_microseconds(printer->out, ",\"dur\":", end->duration);
	add_marker(printer->out, span);
	end_event(printer, span->start, flag);
}

/*
 * A thread's slices must nest, so a detached span becomes an asynchronous slice, which viewers put
 * on a track of its own.
 */
static void close_detached(struct printer *printer, const struct lane *lane,
			   const struct open_span *open, const struct sdtrace_event *event,
			   const struct record *record)
{
	const struct lane thread = {.pid = open->pid, .tid = open->tid};
	const struct span *span = &open->span;

	(void)lane;
	(void)record;
	if (!event) {
		start_event(printer, "i", &thread, span->time);
		add_marker(printer->out, span);
		end_event(printer, span->start, "unfinished");
		return;
	}
	for (int is_end = 0; is_end <= 1; is_end++) {
		start_event(printer, is_end ? "e" : "b", &thread,
			    is_end ? event->time : span->time);
		buffer_add_text(printer->out, ",\"id2\":{\"local\":\"");
		buffer_commit(printer->out,
			      put_hex(buffer_reserve(printer->out, PUT_NUMBER_MAX), open->serial));
		buffer_add_text(printer->out, "\"}");
		add_marker(printer->out, span);
		end_event(printer, is_end ? &(struct record){0} : span->start, NULL);
	}
}

static void print_point(struct printer *printer, const struct lane *lane,
			const struct sdtrace_event *event, const struct record *record)
{
	start_event(printer, "i", lane, event->time);
	add_string_after(printer->out, ",\"cat\":\"hit\",\"name\":", record->probe);
	end_event(printer, record, NULL);
}

static void name_threads(struct printer *printer, const struct sdtrace_event *event,
			 const struct record *record)
{
	(void)record;
	name_thread(printer, event->pid, event->pid, event->time, false);
	if (event->tid != event->pid)
		name_thread(printer, event->pid, event->tid, event->time, false);
}

static void print_other_event(struct printer *printer, const struct sdtrace_event *event)
{
	struct value value;
	const char *name = text_remark(event, &value);

	if (!name)
		return;
	if (event->type == SDTRACE_EVENT_EXEC)
		name_thread(printer, event->pid, event->pid, event->time, true);
	start_event(printer, "i", &(struct lane){.pid = event->pid, .tid = event->tid},
		    event->time);
	add_string_after(printer->out, ",\"cat\":\"process\",\"name\":", name);
	end_event(printer, &(struct record){.values = &value, .value_count = 1}, NULL);
}

static void print_summary(struct printer *printer, const struct summary *summary)
{
	start_document(printer);
	buffer_add_text(printer->out, "\n],\"otherData\":{");
	json_add_summary(printer, summary);
	buffer_add_text(printer->out, "}}\n");
}

static const struct picture picture = {open_span, close_span, NULL, close_detached, print_point};

const struct format perfetto_format = {
	.hit = name_threads,
	.picture = &picture,
	.other_event = print_other_event,
	.summary = print_summary,
};
