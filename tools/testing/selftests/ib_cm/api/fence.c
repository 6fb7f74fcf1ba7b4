// SPDX-License-Identifier: GPL-2.0
/* The peer's part in our window: answering fences, so as to show a queue. */
#include "selftest.h"

#define FENCE_REMOTE_ID	0xffffffff

/* Returns what a stock peer would answer. */
struct packet *__fence_answer(const char *where, struct conn *c, const struct packet *fence)
{
	struct packet *drep = from_peer(c, DREP);

	check_eq(where, "the fence", msg_of(fence), DREQ);
	check_eq(where, "its local id", GET(fence, DREQ_LOCAL_COMM_ID), 0);
	check_eq(where, "its remote id", GET(fence, DREQ_REMOTE_COMM_ID), FENCE_REMOTE_ID);
	check_eq(where, "its DLID", fence->route.lid, c->route.lid);
	drep->hdr.tid = fence->hdr.tid;
	SET(drep, DREP_LOCAL_COMM_ID, FENCE_REMOTE_ID);
	SET(drep, DREP_REMOTE_COMM_ID, 0);
	return drep;
}

bool is_fence(const struct packet *p)
{
	return msg_of(p) == DREQ && GET(p, DREQ_REMOTE_COMM_ID) == FENCE_REMOTE_ID;
}

/* A window of up to four has a fence after each request. Returns its answer. */
struct packet *__sent_fenced(const char *where, struct conn *c, enum message msg)
{
	struct packet *fence = case_alloc(sizeof(*fence));

	__sent_next(where, c, msg);
	if (!check_true(where, "a fence was sent", mock_take(c->hca, 0, fence)))
		give_up();
	return __fence_answer(where, c, fence);
}

static struct packet *call_fenced(struct conn *c)
{
	CHECK_EQ(call(c, REQ), 0);
	return sent_fenced(c, REQ);
}

/* However slow the guest is, the second fence takes eight times as long as the first. */
struct conn *shut_window(struct mock *hca)
{
	struct conn *quick = active(hca), *slow = active(hca), *last = active(hca);
	struct packet *first, *second;
	ktime_t start;

	set_window(1);
	start = ktime_get();
	first = call_fenced(quick);
	second = call_fenced(slow);
	call_fenced(last);
	inject(first);
	msleep(8 * (ktime_ms_delta(ktime_get(), start) + 1));
	inject(second);
	discard(quick);
	discard(slow);
	return last;
}
