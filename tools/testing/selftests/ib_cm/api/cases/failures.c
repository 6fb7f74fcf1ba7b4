// SPDX-License-Identifier: GPL-2.0
/* A device that cannot send. faults.c fails each step in turn. */
#include "selftest.h"

static const struct send {
	struct situation at;
	enum message msg;
	enum ib_cm_state after_failure;
} sends[] = {
	{ ACTIVE(IDLE), REQ, IB_CM_IDLE },
	{ ACTIVE(IDLE), SIDR_REQ, IB_CM_IDLE },
	{ PASSIVE(REQ_RCVD), REP, IB_CM_REQ_RCVD },
	{ PASSIVE(REQ_RCVD), MRA, IB_CM_REQ_RCVD },
	{ PASSIVE(REQ_RCVD), REJ, IB_CM_IDLE },
	{ ACTIVE(REP_RCVD), RTU, IB_CM_REP_RCVD },
	{ ACTIVE(ESTABLISHED), DREQ, IB_CM_TIMEWAIT },
	{ PASSIVE(DREQ_RCVD), DREP, IB_CM_TIMEWAIT },
	{ PASSIVE(SIDR_REQ_RCVD), SIDR_REP, IB_CM_SIDR_REQ_RCVD },
};

static void check_aftermath(struct conn *c, const struct send *send)
{
	CHECK_EQ(c->id->state, send->after_failure);
	expect_quiet();
	/* Stock cannot send a REQ on an id whose last one failed. */
	if (send->after_failure == send->at.state && !(stock && send->msg == REQ))
		transmit(c, send->msg);
}

static void failures__post_send(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for_each_row(send, sends) {
		struct conn *c = reach(hca, send->at);

		note("%s", msgs[send->msg].name);
		hca->post_send_error = -ECOMM;
		CHECK_EQ(call(c, send->msg), -ECOMM);
		hca->post_send_error = 0;
		check_aftermath(c, send);
	}
}

static void failures__create_ah(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for_each_row(send, sends) {
		struct conn *c;

		/* Only a first message is sure to need a new address handle. */
		if (send->at.state != IB_CM_IDLE)
			continue;
		c = active(hca);
		c->route.lid += send->msg;
		c->path.ib.dlid = htons(c->route.lid);
		hca->create_ah_error = -ENOSPC;
		CHECK_EQ(call(c, send->msg), -ENOSPC);
		hca->create_ah_error = 0;
		check_aftermath(c, send);
	}
}

static void failures__send_completion(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	static const struct {
		struct situation at;
		enum message msg;
		enum ib_cm_event_type error;
		enum ib_cm_state next;
	} rows[] = {
		{ ACTIVE(IDLE), REQ, IB_CM_REQ_ERROR, IB_CM_IDLE },
		{ ACTIVE(IDLE), SIDR_REQ, IB_CM_SIDR_REQ_ERROR, IB_CM_IDLE },
		{ PASSIVE(REQ_RCVD), REP, IB_CM_REP_ERROR, IB_CM_IDLE },
		{ ACTIVE(ESTABLISHED), DREQ, IB_CM_DREQ_ERROR, IB_CM_TIMEWAIT },
	};

	for_each_row(row, rows) {
		struct conn *c = reach(hca, row->at);
		struct event *event;

		hca->send_status = IB_WC_LOC_PROT_ERR;
		transmit(c, row->msg);
		event = __expect_event(HERE, c, row->error);
		hca->send_status = IB_WC_SUCCESS;
		CHECK_EQ(event->ev.param.send_status, IB_WC_LOC_PROT_ERR);
		CHECK(!event->ev.private_data);
		CHECK_EQ(c->id->state, row->next);
	}
}

static void failures__failed_rtu_raises_nothing(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(active(hca), IB_CM_REP_RCVD);

	hca->send_status = IB_WC_LOC_PROT_ERR;
	transmit(c, RTU);
	expect_quiet();
	CHECK_STATE(c, ESTABLISHED);
}

static void failures__late_error_of_an_answered_req(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);

	mock_hold_completions(hca, true);
	hca->send_status = IB_WC_LOC_PROT_ERR;
	advance(c, IB_CM_REP_RCVD);
	hca->send_status = IB_WC_SUCCESS;
	mock_hold_completions(hca, false);
	expect_quiet();
	advance(c, IB_CM_ESTABLISHED);
}

/* Only its own buffer goes. The DREQ keeps its timer. */
static void failures__completion_of_an_older_message(void)
{
	static const enum ib_wc_status statuses[] = { IB_WC_SUCCESS, IB_WC_WR_FLUSH_ERR };
	struct mock *hca = mock_add(MOCK_IB);

	for_each_row(status, statuses) {
		struct conn *c = active(hca);

		c->path.packet_life_time = BRIEF + 1;
		c->req.remote_cm_response_timeout = BRIEF + 6;
		c->req.max_cm_retries = 15;
		mock_hold_completions(hca, true);
		hca->send_status = *status;
		transmit(c, REQ);
		hca->send_status = IB_WC_SUCCESS;
		advance(c, IB_CM_DREQ_SENT);
		mock_hold_completions(hca, false);
		expect_sent(to_peer(c, DREQ));
		CHECK(!take_event(c));
		receive(c, DREP);
		expect_event(c, TIMEWAIT_EXIT);
		drain(hca);
	}
}

static void failures__answers_that_cannot_be_sent(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);
	int *errors[] = { &hca->create_ah_error, &hca->post_send_error };

	c->req.service_id ^= cpu_to_be64(1);
	for_each_row(error, errors) {
		**error = -EIO;
		inject(from_peer(c, REQ));
		inject(from_peer(c, DREQ));
		**error = 0;
		expect_quiet();
	}
	inject(from_peer(c, REQ));
	expect_sent(refusal(c, IB_CM_REJ_INVALID_SERVICE_ID));
}

static const struct test_case failures_cases[] = {
	CASE(failures__post_send),
	CASE(failures__create_ah),
	CASE(failures__send_completion),
	CASE(failures__failed_rtu_raises_nothing),
	CASE(failures__late_error_of_an_answered_req),
	OURS(failures__completion_of_an_older_message),
	CASE(failures__answers_that_cannot_be_sent),
	{}
};
