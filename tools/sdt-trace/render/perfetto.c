#include "sdt-trace/render/perfetto.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/marker_names.h"
#include "sdt-trace/render/json_parts.h"
#include "sdt-trace/render/text_parts.h"

#define NAME_CHECK_NS (NS_PER_SECOND / 10) /* a thread often names itself after it has begun */
#define COMM_MAX 64
#define FIRST_GOROUTINE_TID (UINT64_C(1) << 30) /* beyond the ids of threads */

/* A thread's, or else a goroutine's. */
struct track {
	pid_t pid, tid;
	uint64_t goroutine;
};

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

static void start_event(struct printer *printer, const char *phase, const struct track *track,
			uint64_t time)
{
	struct buffer *out = printer->out;

	buffer_add_text(out, printer->started ? ",\n" : "");
	start_document(printer);
	add_string_after(out, "{\"ph\":", phase);
	add_microseconds(out, ",\"ts\":", time);
	add_number_after(out, ",\"pid\":", (uint64_t)track->pid);
	add_number_after(out, ",\"tid\":",
			 track->goroutine
				 ? FIRST_GOROUTINE_TID + track->goroutine % FIRST_GOROUTINE_TID
				 : (uint64_t)(track->tid ? track->tid : track->pid));
	buffer_add_text(out, *phase == 'i' ? ",\"s\":\"t\"" : "");
}

static void print_name(struct printer *printer, const struct track *track, const char *kind,
		       const char *name)
{
	start_event(printer, "M", track, 0);
	add_string_after(printer->out, ",\"name\":", kind);
	add_string_after(printer->out, ",\"args\":{\"name\":", name);
	buffer_add_text(printer->out, "}}");
}

static bool read_name(const struct track *track, char text[COMM_MAX])
{
	char path[sizeof("/proc//task//comm") + 2 * (size_t)PUT_NUMBER_MAX];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/comm", track->pid, track->tid);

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
	struct track track = {.pid = pid, .tid = tid};
	char text[COMM_MAX];

	if (time < name->next_check && !now)
		return;
	name->next_check = time + NAME_CHECK_NS;
	if (!read_name(&track, text) || !strcmp(text, name->text))
		return;
	memcpy(name->text, text, sizeof(text));
	print_name(printer, &track, "thread_name", text);
	if (tid == pid)
		print_name(printer, &track, "process_name", text);
}

/* Only the goroutines that were named last are remembered, as naming one twice does no harm. */
static void name_goroutine(struct printer *printer, const struct track *track)
{
	uint64_t key = (uint64_t)track->pid << 32 ^ track->goroutine;
	uint64_t *named = &printer->named_goroutines[key % ARRAY_SIZE(printer->named_goroutines)];
	char text[sizeof("goroutine ") + PUT_NUMBER_MAX];

	if (*named == key)
		return;
	*named = key;
	snprintf(text, sizeof(text), "goroutine %" PRIu64, track->goroutine);
	print_name(printer, track, "thread_name", text);
}

/* The flag and the stack go inside "args", as viewers show nothing else. */
static void end_event(struct printer *printer, const struct record *record, const char *flag)
{
	struct buffer *out = printer->out;
	bool any = record->field_count;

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

static void add_function(struct buffer *out, const struct sdtrace_hit *start)
{
	add_string_after(out, ",\"cat\":\"function\",\"name\":", function_of(start->site));
}

/* The first string says the most: a Python function's name, or the text of a query. */
static void add_marker(struct buffer *out, const struct sdtrace_hit *start)
{
	const struct sdtrace_field *field;

	for (size_t i = 0; (field = sdtrace_hit_field(start, i)); i++)
		if (!field->error && field->type == SDTRACE_TYPE_STRING)
			break;
	buffer_add_text(out, ",\"cat\":");
	json_add_string(out, start->name, marker_stem(start->name));
	buffer_add_text(out, ",\"name\":");
	if (field)
		json_add_string(out, field->value.data, field->size);
	else
		json_add_string(out, start->name, marker_stem(start->name));
}

/* `hit` may be NULL. */
static void end_with(struct printer *printer, const struct sdtrace_hit *hit, const char *flag)
{
	struct record record = record_of_hit(hit);

	end_event(printer, &record, flag);
}

static void print_call(struct printer *printer, const struct track *track,
		       const struct sdtrace_event *event)
{
	static const char *const flags[] = {[SDTRACE_SPAN_UNSEEN] = "unfinished",
					    [SDTRACE_SPAN_TAIL_CALL] = "tail_call",
					    [SDTRACE_SPAN_SUSPENDED] = "suspended"};
	const struct sdtrace_span *span = event->span;
	bool opens = span->step == SDTRACE_SPAN_OPENED;

	if (opens && track->goroutine && !span->depth)
		name_goroutine(printer, track);
	start_event(printer, opens ? "B" : "E", track, event->time);
	add_function(printer->out, span->start);
	if (opens)
		end_with(printer, span->start, span->is_resumed ? "resumed" : NULL);
	else
		end_with(printer, flags[span->step] ? NULL : span->end, flags[span->step]);
}

/*
 * A thread's slices must nest, so a detached span becomes an asynchronous slice, which viewers put
 * on a track of its own.
 */
static void print_detached(struct printer *printer, const struct track *track,
			   const struct sdtrace_event *event)
{
	const struct sdtrace_span *span = event->span;

	for (int is_end = 0; is_end <= 1; is_end++) {
		start_event(printer, is_end ? "e" : "b", track,
			    is_end ? event->time : span->start_time);
		buffer_add_text(printer->out, ",\"id2\":{\"local\":\"");
		buffer_commit(printer->out,
			      put_hex(buffer_reserve(printer->out, PUT_NUMBER_MAX), span->id));
		buffer_add_text(printer->out, "\"}");
		add_marker(printer->out, span->start);
		end_with(printer, is_end ? NULL : span->start, NULL);
	}
}

/* A marker's span is printed at its end: one that never ends must not enclose all that follows. */
static void print_marker(struct printer *printer, const struct track *track,
			 const struct sdtrace_event *event)
{
	const struct sdtrace_span *span = event->span;
	bool has_ended = span->step == SDTRACE_SPAN_ENDED;

	if (span->step == SDTRACE_SPAN_OPENED)
		return;
	if (has_ended && span->is_detached) {
		print_detached(printer, track, event);
		return;
	}
	start_event(printer, has_ended ? "X" : "i", track, span->start_time);
	if (has_ended)
		add_microseconds(printer->out, ",\"dur\":", span->duration);
	add_marker(printer->out, span->start);
	end_with(printer, span->start, has_ended ? NULL : "unfinished");
}

static void print_step(struct printer *printer, const struct sdtrace_event *event)
{
	const struct track track = {event->pid, event->tid, event->goroutine};
	const struct sdtrace_span *span = event->span;

	name_thread(printer, event->pid, event->pid, event->time, false);
	if (event->tid != event->pid)
		name_thread(printer, event->pid, event->tid, event->time, false);
	if (span->step == SDTRACE_SPAN_POINT) {
		start_event(printer, "i", &track, event->time);
		add_string_after(printer->out, ",\"cat\":\"hit\",\"name\":", span->start->name);
		end_with(printer, span->start, NULL);
	} else if (span->start->site->kind == SDTRACE_KIND_ENTRY) {
		print_call(printer, &track, event);
	} else {
		print_marker(printer, &track, event);
	}
}

static void print_other_event(struct printer *printer, const struct sdtrace_event *event)
{
	struct sdtrace_field value;
	const char *name = text_remark(event, &value);

	if (!name)
		return;
	if (event->type == SDTRACE_EVENT_EXEC)
		name_thread(printer, event->pid, event->pid, event->time, true);
	start_event(printer, "i", &(struct track){.pid = event->pid, .tid = event->tid},
		    event->time);
	add_string_after(printer->out, ",\"cat\":\"process\",\"name\":", name);
	end_event(printer, &(struct record){.only_field = &value, .field_count = 1}, NULL);
}

static void print_summary(struct printer *printer, const struct summary *summary)
{
	start_document(printer);
	buffer_add_text(printer->out, "\n],\"otherData\":{");
	json_add_summary(printer, summary);
	buffer_add_text(printer->out, "}}\n");
}

const struct format perfetto_format = {
	.span = print_step,
	.other_event = print_other_event,
	.summary = print_summary,
};
