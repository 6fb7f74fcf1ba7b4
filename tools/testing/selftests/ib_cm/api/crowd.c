// SPDX-License-Identifier: GPL-2.0
/* Consumers by the thousand, which keep only a bit for each event. */
#include <linux/slab.h>

#include "selftest.h"

static LIST_HEAD(crowds);

/* Of the first caller. The others follow, and then the callees. */
static u32 first_qpn(const struct crowd *crowd)
{
	return (crowd->model->req.qp_num & 0xff) << 16;
}

static int answer(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct member *member = id->context;
	struct crowd *crowd = member->crowd;
	struct ib_cm_rep_param rep = crowd->model->rep;

	rep.qp_num = first_qpn(crowd) + (member - crowd->callers);
	if (event->event == IB_CM_REQ_RECEIVED)
		CHECK_EQ(ib_send_cm_rep(id, &rep), 0);
	else if (event->event == IB_CM_REP_RECEIVED)
		CHECK_EQ(ib_send_cm_rtu(id, NULL, 0), 0);
	else if (event->event == IB_CM_DREQ_RECEIVED)
		CHECK_EQ(ib_send_cm_drep(id, NULL, 0), 0);
	CHECK(!test_and_set_bit(event->event, &member->seen));
	return 0;
}

static int admit(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct crowd *crowd = id->context;
	u32 index = event->param.req_rcvd.remote_qpn - first_qpn(crowd);

	if (!CHECK(index < crowd->size) || !CHECK(!crowd->callees[index].id))
		return -EEXIST;
	crowd->callees[index].id = id;
	id->context = &crowd->callees[index];
	id->cm_handler = answer;
	return answer(id, event);
}

struct crowd *new_crowd(struct mock *hca, int size, u8 time)
{
	struct crowd *crowd = case_alloc(sizeof(*crowd));
	struct conn *model = new_conn(hca->device, hca, false);

	crowd->callers = kvcalloc(2 * size, sizeof(*crowd->callers), GFP_KERNEL);
	REQUIRE(crowd->callers);
	crowd->callees = crowd->callers + size;
	for (int i = 0; i < 2 * size; i++)
		crowd->callers[i].crowd = crowd;
	crowd->size = size;
	crowd->model = model;
	list_add(&crowd->list, &crowds);

	hca->loopback = true;
	hurry(model, 15);
	model->path.dgid = model->path.sgid;
	model->req.service_id = cpu_to_be64(model->peer_id);
	model->req.remote_cm_response_timeout = time;
	model->req.local_cm_response_timeout = time;
	return crowd;
}

struct crowd *listen_on(struct mock *hca, struct crowd *crowd)
{
	struct ib_cm_id *id = ib_create_cm_id(hca->device, admit, crowd);

	REQUIRE(!IS_ERR(id));
	crowd->listener = id;
	REQUIRE(!ib_cm_listen(id, crowd->model->req.service_id));
	return crowd;
}

/* Any thread. */
void dial(struct crowd *crowd, int index, u16 lid)
{
	struct member *caller = &crowd->callers[index];
	struct ib_cm_id *id = ib_create_cm_id(crowd->model->device, answer, caller);
	struct ib_cm_req_param req = crowd->model->req;
	struct sa_path_rec path = crowd->model->path;

	if (!CHECK(!IS_ERR(id)))
		return;
	caller->id = id;
	path.ib.dlid = htons(lid);
	req.primary_path = &path;
	req.qp_num = first_qpn(crowd) + index;
	CHECK_EQ(ib_send_cm_req(id, &req), 0);
	cond_resched();
}

void dial_all(struct crowd *crowd, u16 lid)
{
	for (int i = 0; i < crowd->size; i++)
		dial(crowd, i, lid);
}

void __expect_all(const char *where, struct member *members, unsigned long events)
{
	for (int i = 0; i < members->crowd->size; i++) {
		unsigned long seen;

		__WAIT_FOR(where, "a member's events",
			   (seen = READ_ONCE(members[i].seen) & ~SAW(TIMEWAIT_EXIT),
			    seen == events || seen & ~events));
		if (!check_eq(where, "the set of events", seen, events))
			give_up();
	}
}

static void destroy_all(struct member *members)
{
	for (int i = 0; i < members->crowd->size; i++) {
		if (members[i].id)
			ib_destroy_cm_id(members[i].id);
		members[i].id = NULL;
		cond_resched();
	}
}

void destroy_callers(struct crowd *crowd)
{
	destroy_all(crowd->callers);
}

static bool everything(const struct packet *packet)
{
	return true;
}

void crowds_clean_up(void)
{
	struct crowd *crowd;

	/* No handler may be caught answering on an id that is being destroyed. */
	list_for_each_entry(crowd, &crowds, list) {
		struct mock *hca = crowd->model->hca;

		spin_lock_irq(&hca->lock);
		hca->loses = everything;
		spin_unlock_irq(&hca->lock);
		mock_hold_completions(hca, false);
		settle();
	}
	list_for_each_entry(crowd, &crowds, list) {
		if (crowd->listener)
			ib_destroy_cm_id(crowd->listener);
		destroy_all(crowd->callers);
		destroy_all(crowd->callees);
		kvfree(crowd->callers);
	}
	INIT_LIST_HEAD(&crowds);
}
