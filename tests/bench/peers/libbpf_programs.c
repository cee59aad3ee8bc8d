/*
 * BPF programs that send a marker's two integers, or its string number TEXT_ARGUMENT, to a ring
 * buffer. They wake the reader only when a batch has gathered.
 */
#include <linux/bpf.h>
#include <linux/ptrace.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>
#include <bpf/usdt.bpf.h>

#include "libbpf_record.h"

#ifndef TEXT_ARGUMENT
#define TEXT_ARGUMENT 0
#endif

#define BATCH_BYTES (RING_BYTES / 4)

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RING_BYTES);
} ring SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} lost SEC(".maps");

static __always_inline int count_loss(void)
{
	__u32 key = 0;
	__u64 *count = bpf_map_lookup_elem(&lost, &key);

	if (count)
		__sync_fetch_and_add(count, 1);
	return 0;
}

/* Only near the threshold: beyond it the reader is on its way, and it also has a timeout. */
static __always_inline __u64 wake_flag(void)
{
	__u64 beyond = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) - BATCH_BYTES;

	return beyond < sizeof(struct text_record) ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

static __always_inline struct record_head head(void)
{
	return (struct record_head){bpf_ktime_get_ns(), bpf_get_current_pid_tgid()};
}

SEC("usdt")
int integers(struct pt_regs *context)
{
	struct integers_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

	if (!record)
		return count_loss();
	record->head = head();
	bpf_usdt_arg(context, 0, &record->first);
	bpf_usdt_arg(context, 1, &record->second);
	bpf_ringbuf_submit(record, wake_flag());
	return 0;
}

SEC("usdt")
int text(struct pt_regs *context)
{
	struct text_record record;
	long pointer;

	record.head = head();
	bpf_usdt_arg(context, TEXT_ARGUMENT, &pointer);

	long length = bpf_probe_read_user_str(record.text, TEXT_BYTES, (void *)pointer);

	if (length < 1 || length > TEXT_BYTES ||
	    bpf_ringbuf_output(&ring, &record, sizeof(record.head) + length, wake_flag()))
		return count_loss();
	return 0;
}
