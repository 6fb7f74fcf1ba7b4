// SPDX-License-Identifier: GPL-2.0
/* Scenes for ibcm.py, which looks at them through the operator's command. */
#include <linux/module.h>

#include "selftest.h"

static unsigned int pause_number;
module_param(pause_number, uint, 0644);
MODULE_PARM_DESC(pause_number, "Where a stage has paused. Write 0 to let it go on");

static unsigned int stage_size = 150;
module_param(stage_size, uint, 0644);
MODULE_PARM_DESC(stage_size, "Connections in stage__crowd, up to 32768");

static void pause_at(unsigned int number)
{
	WRITE_ONCE(pause_number, number);
	while (READ_ONCE(pause_number)) {
		msleep(20);
		making_progress();
	}
}

static void pause_stage(unsigned int number)
{
	settle();
	pause_at(number);
}

/* Each message once in each direction. Our LID is 17, and the peer's 80. */
static void stage__every_message(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for (int is_passive = 0; is_passive < 2; is_passive++) {
		struct conn *c = side(hca, is_passive);

		advance(c, is_passive ? IB_CM_MRA_REQ_SENT : IB_CM_MRA_REQ_RCVD);
		if (is_passive) {
			transmit(c, REP);
			receive(c, RTU);
			receive(c, LAP);
			transmit(c, APR);
			receive(c, DREQ);
			transmit(c, DREP);
			transmit(advance(passive(hca), IB_CM_REQ_RCVD), REJ);
			transmit(advance(passive(hca), IB_CM_SIDR_REQ_RCVD), SIDR_REP);
		} else {
			receive(c, REP);
			transmit(c, RTU);
			transmit(c, LAP);
			receive(c, APR);
			transmit(c, DREQ);
			receive(c, DREP);
			receive(advance(active(hca), IB_CM_REQ_SENT), REJ);
			receive(advance(active(hca), IB_CM_SIDR_REQ_SENT), SIDR_REP);
		}
	}
}

/* An id for each thing that one can wait for */
static void stage__waiting(void)
{
	static const struct situation rows[] = {
		ACTIVE(REP_RCVD), PASSIVE(REP_SENT), PASSIVE(ESTABLISHED), ACTIVE(DREQ_SENT),
		ACTIVE(TIMEWAIT), ACTIVE(SIDR_REQ_SENT),
	};
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);

	for_each_row(at, rows) {
		struct conn *reached = reach(hca, *at);
		struct packet *stray;

		if (at->state != IB_CM_ESTABLISHED)
			continue;
		/* This DREQ is another connection's, and must stay out of its history. */
		stray = from_peer(reached, DREQ);
		SET(stray, DREQ_LOCAL_COMM_ID, 1);
		inject(stray);
		take_sent(hca, DREP);
	}
	CHECK_EQ(ib_cm_listen_masked(c->id, cpu_to_be64(0xab00), cpu_to_be64(~0xffULL)), 0);
	destroy(advance(active(hca), IB_CM_ESTABLISHED));
	take_sent(hca, DREQ);
	shut_window(hca);
	hold(active(hca), REQ);
	pause_stage(1);
	mock_unplug(hca);
	drain(hca);
}

/* What ibcm.py has begun to list is half gone, and new ones connect, before it reads on. */
static void stage__crowd(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct crowd *stays = listen_on(hca, new_crowd(hca, stage_size, FOREVER));
	struct crowd *goes = listen_on(hca, new_crowd(hca, stage_size, FOREVER));
	struct crowd *comes = listen_on(hca, new_crowd(hca, 10, FOREVER));

	for (int i = 0; i < stage_size; i++) {
		dial(stays, i, 0x100);
		dial(goes, i, 0x101);
		if (i % 100 == 99)
			settle();
	}
	expect_all(stays->callees, SAW(REQ_RECEIVED) | SAW(RTU_RECEIVED));
	expect_all(goes->callees, SAW(REQ_RECEIVED) | SAW(RTU_RECEIVED));
	pause_stage(1);
	destroy_callers(goes);
	dial_all(comes, 0x102);
	expect_all(comes->callees, SAW(REQ_RECEIVED) | SAW(RTU_RECEIVED));
	expect_all(goes->callees, SAW(REQ_RECEIVED) | SAW(RTU_RECEIVED) | SAW(DREQ_RECEIVED));
	pause_stage(2);
}

static void stage__stuck_queue(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);

	set_parameter("connect_timeout_ms", 1000);
	hurry(c, 2);
	mock_hold_completions(hca, true);
	transmit(c, REQ);
	expect_event(c, REQ_ERROR);
	CHECK_COUNT(hca, "cm_failures", "send_failed", 1);
	CHECK_COUNT(hca, "cm_failures", "timeout", 0);
}

static void stage__many_failures(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	set_parameter("max_failures", 4);
	for (int service = 1; service <= 6; service++) {
		struct conn *c = passive(hca);

		/* The first recurs, and so stays. */
		for (int i = 0; i < 2; i++) {
			c->req.service_id = cpu_to_be64(i ? 1 : service);
			inject(from_peer(c, REQ));
			take_sent(hca, REJ);
		}
	}
}

static const struct test_case stage_cases[] = {
	OURS(stage__every_message),
	OURS(stage__waiting),
	OURS(stage__crowd),
	OURS(stage__stuck_queue),
	OURS(stage__many_failures),
	{}
};
