/* A channel's last message gets through, whatever state the queue is in. */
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

UNIT_MAIN("channels", TEST(a_reply_that_has_not_gone_is_dropped),
	  TEST(a_message_under_way_is_finished))
