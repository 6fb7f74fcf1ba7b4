// SPDX-License-Identifier: GPL-2.0
/* Private data and additional information, at and past their sizes. */
#include "selftest.h"

static const u8 zeros[MAX_DATA];

/* The sizes are spelt out so that they do not come from the header. */
static const struct limit {
	enum message msg;
	u8 size;
	struct situation send, get;
} limits[] = {
	{ REQ, 92, ACTIVE(IDLE), PASSIVE(IDLE) },
	{ MRA, 222, PASSIVE(REQ_RCVD), ACTIVE(REQ_SENT) },
	{ REJ, 148, PASSIVE(REQ_RCVD), ACTIVE(REQ_SENT) },
	{ REP, 196, PASSIVE(REQ_RCVD), ACTIVE(REQ_SENT) },
	{ RTU, 224, ACTIVE(REP_RCVD), PASSIVE(REP_SENT) },
	{ DREQ, 220, ACTIVE(ESTABLISHED), PASSIVE(ESTABLISHED) },
	{ DREP, 224, PASSIVE(DREQ_RCVD), ACTIVE(DREQ_SENT) },
	{ SIDR_REQ, 216, ACTIVE(IDLE), PASSIVE(IDLE) },
	{ SIDR_REP, 136, PASSIVE(SIDR_REQ_RCVD), ACTIVE(SIDR_REQ_SENT) },
};

/* From a buffer of just that size, which is gone when the call returns */
static void check_carries(struct conn *c, enum message msg, u8 len)
{
	struct packet *want = with_data(to_peer(c, msg), len);
	void *data = kmemdup(pattern(), len, GFP_KERNEL);

	CHECK_EQ(call_with(c, msg, data, len), 0);
	kfree_sensitive(data);
	expect_sent(want);
}

static void limits__one_byte_too_many_then_full(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for_each_row(limit, limits) {
		struct conn *c = reach(hca, limit->send);

		note("%s", msgs[limit->msg].name);
		CHECK_EQ(call_with(c, limit->msg, pattern(), limit->size + 1), -EINVAL);
		CHECK_EQ(call_with(c, limit->msg, pattern(), U8_MAX), -EINVAL);
		CHECK_EQ(c->id->state, limit->send.state);
		expect_quiet();
		check_carries(c, limit->msg, limit->size);
	}
}

static void limits__short_data_is_padded(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for_each_row(limit, limits)
		check_carries(reach(hca, limit->send), limit->msg, 1);
}

static void limits__length_without_data_is_ignored(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for_each_row(limit, limits) {
		struct conn *c = reach(hca, limit->send);
		struct packet *want = to_peer(c, limit->msg);

		note("%s", msgs[limit->msg].name);
		CHECK_EQ(call_with(c, limit->msg, NULL, U8_MAX), 0);
		expect_sent(want);
	}
}

static void check_receives(struct conn *c, enum message msg, u8 size)
{
	note("%s", msgs[msg].name);
	inject(with_data(from_peer(c, msg), size));
	CHECK_MEM(__expect_event(HERE, c, msgs[msg].event)->data, pattern(), size);
}

static void limits__full_data_is_received(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for_each_row(limit, limits)
		check_receives(reach(hca, limit->get), limit->msg, limit->size);
	check_receives(advance(passive(hca), IB_CM_ESTABLISHED), LAP, 168);
}

static void limits__ari(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(passive(hca), IB_CM_REQ_RCVD);
	struct packet *want = with_ari(to_peer(c, REJ), pattern(), 72);
	void *ari = (void *)pattern();

	CHECK_EQ(ib_send_cm_rej(c->id, IB_CM_REJ_CONSUMER_DEFINED, ari, 73, NULL, 0), -EINVAL);
	CHECK_STATE(c, REQ_RCVD);
	expect_quiet();
	CHECK_EQ(ib_send_cm_rej(c->id, IB_CM_REJ_CONSUMER_DEFINED, ari, 72, NULL, 0), 0);
	expect_sent(want);

	c = advance(passive(hca), IB_CM_REQ_RCVD);
	want = to_peer(c, REJ);
	CHECK_EQ(ib_send_cm_rej(c->id, IB_CM_REJ_CONSUMER_DEFINED, NULL, 73, NULL, 0), 0);
	expect_sent(want);
}

static void limits__sidr_info(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(passive(hca), IB_CM_SIDR_REQ_RCVD);
	struct packet *rep;

	c->sidr_rep.info = pattern();
	c->sidr_rep.info_length = 73;
	CHECK_EQ(call(c, SIDR_REP), -EINVAL);
	CHECK_STATE(c, SIDR_REQ_RCVD);
	expect_quiet();
	c->sidr_rep.info_length = 72;
	CHECK_EQ(call(c, SIDR_REP), 0);
	rep = take_sent(hca, SIDR_REP);
	CHECK_MEM(FIELD(rep, SIDR_REP_ADDITIONAL_INFORMATION), pattern(), 72);
	CHECK_MEM(FIELD(rep, SIDR_REP_PRIVATE_DATA), zeros, 136);
}

static void limits__received_lengths_are_clamped(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	static const u8 lengths[] = { 72, 73, 127 };

	for_each_row(len, lengths) {
		struct conn *c = advance(active(hca), IB_CM_REQ_SENT);
		struct packet *p = from_peer(c, REJ);

		SET(p, REJ_REJECTED_INFO_LENGTH, *len);
		inject(p);
		CHECK_EQ(expect_event(c, REJ_RECEIVED)->ev.param.rej_rcvd.ari_length, 72);

		transmit(c, SIDR_REQ);
		p = from_peer(c, SIDR_REP);
		SET(p, SIDR_REP_ADDITIONAL_INFORMATION_LENGTH, *len == 127 ? 255 : *len);
		inject(p);
		CHECK_EQ(expect_event(c, SIDR_REP_RECEIVED)->ev.param.sidr_rep_rcvd.info_len, 72);
	}
}

static const struct test_case limits_cases[] = {
	CASE(limits__one_byte_too_many_then_full),
	CASE(limits__short_data_is_padded),
	CASE(limits__length_without_data_is_ignored),
	CASE(limits__full_data_is_received),
	CASE(limits__ari),
	CASE(limits__sidr_info),
	OURS(limits__received_lengths_are_clamped),
	{}
};
