/* A channel's messages get through, the last one too, whatever state the queue is in. */
#include <sys/socket.h>

#include "ipc/channel.h"
#include "unit.h"

#define LARGE ((size_t)64 << 10)

struct pair {
	struct channel near, far;
};

static struct pair connect_pair(void)
{
	int fds[2];

	CU_ASSERT_FATAL(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0);
	return (struct pair){{.fd = fds[0]}, {.fd = fds[1]}};
}

/* Returns the types of the messages as the digits of a number, and closes both ends. */
static unsigned long finish(struct pair *pair)
{
	struct received received;
	unsigned long types = 0;

	channel_send_text(&pair->near, (struct message){.type = MESSAGE_REPLY}, NULL, dup(0));
	pair->near.failure = -ENOMEM;
	channel_send_last(&pair->near, (struct message){.type = MESSAGE_FAREWELL}, "");
	channel_close(&pair->near);
	while (!pair->far.failure)
		channel_fill(&pair->far);
	while (channel_take(&pair->far, &received))
		types = types * 100 + received.message.type;
	channel_close(&pair->far);
	return types;
}

static void a_reply_that_has_not_gone_is_dropped(void)
{
	struct pair pair = connect_pair();

	CU_ASSERT_EQUAL(finish(&pair), MESSAGE_FAREWELL);
}

static void a_message_under_way_is_finished(void)
{
	static const char text[LARGE];
	struct pair pair = connect_pair();

	channel_send(&pair.near, (struct message){.type = MESSAGE_SITES}, text, sizeof(text), -1);
	CU_ASSERT(write(pair.near.fd, pair.near.out.items, 10) == 10);
	pair.near.out_sent = 10;
	CU_ASSERT_EQUAL(finish(&pair), MESSAGE_SITES * 100 + MESSAGE_FAREWELL);
}

static void a_queue_that_never_runs_empty_stays_small(void)
{
	static char text[LARGE];
	const uint32_t count = 500, lead = 20;
	struct pair pair = connect_pair();
	struct received received;
	uint32_t sent = 0, taken = 0;
	size_t largest = 0;

	while (taken < count && !pair.near.failure && !pair.far.failure) {
		for (; sent < MIN(count, taken + lead); sent++) {
			memset(text, (int)sent, sizeof(text));
			channel_send(&pair.near,
				     (struct message){.type = MESSAGE_SITES, .sites = {sent, 0}},
				     text, sizeof(text), sent % 7 ? -1 : dup(pair.near.fd));
		}
		channel_flush(&pair.near);
		largest = MAX(largest, pair.near.out.count);
		channel_fill(&pair.far);
		for (; channel_take(&pair.far, &received); taken++) {
			CU_ASSERT(received.message.sites.first_id == taken);
			CU_ASSERT(received.data[LARGE - 1] == (char)taken);
			CU_ASSERT((received.fd >= 0) == (taken % 7 == 0));
			close_fd(&received.fd);
		}
	}
	CU_ASSERT(taken == count && largest < 3 * lead * LARGE);
	channel_close(&pair.near);
	channel_close(&pair.far);
}

UNIT_MAIN("channels", TEST(a_reply_that_has_not_gone_is_dropped),
	  TEST(a_message_under_way_is_finished), TEST(a_queue_that_never_runs_empty_stays_small))
