// SPDX-License-Identifier: GPL-2.0
/* The swarm on several threads, while its devices lose packets, fail and come and go. */
#include <linux/module.h>

#include "selftest.h"

#define RACE_INTERVAL	(BRIEF + 3)

static unsigned int race_ms = 5000;
module_param(race_ms, uint, 0644);
MODULE_PARM_DESC(race_ms, "How long stage__races goes on");

static bool loses_a_few(const struct packet *packet)
{
	return !dice(20);
}

static struct conn *hurried(struct conn *site, u8 interval)
{
	hurry(site, 3);
	site->alt_path.packet_life_time = BRIEF - 2;
	site->sidr_req.timeout_ms = MS(interval);
	site->req.remote_cm_response_timeout = interval;
	site->req.local_cm_response_timeout = interval;
	return site;
}

static struct mock *looped_mock(enum flavour flavour)
{
	struct mock *hca = mock_prepare(flavour);

	hca->loopback = true;
	hca->loses = loses_a_few;
	mock_plug(hca);
	return hca;
}

/* Like @model, but in loopback on @hca, whose address need not exist just now */
static struct conn *looped_site(const struct conn *model, struct mock *hca)
{
	struct conn *site = case_alloc(sizeof(*site));

	*site = *model;
	site->hca = hca;
	site->device = hca->device;
	site->path.sgid = mock_gid(hca, 1, 0);
	site->path.dgid = site->path.sgid;
	site->alt_path.sgid = mock_gid(hca, 2, 0);
	site->alt_path.dgid = site->alt_path.sgid;
	return hurried(site, RACE_INTERVAL);
}

static struct conn *first_site(enum flavour flavour)
{
	struct mock *hca = looped_mock(flavour);

	return looped_site(new_conn(hca->device, hca, false), hca);
}

static void trouble(struct mock *hca)
{
	struct ib_event event = {
		.device = hca->device, .element.port_num = 1, .event = IB_EVENT_LID_CHANGE,
	};

	atomic_set(&hca->fault_in, 1 + dice(5));
	WRITE_ONCE(hca->fault, FAIL_HANDLE + dice(3));
	if (!dice(4))
		ib_dispatch_event(&event);
	mock_hold_completions(hca, !dice(10));
	msleep(10 + dice(50));
	mock_hold_completions(hca, false);
	making_progress();
}

/* Each id is freed exactly once, or the memory checkers or the unloading will tell. */
static void races__datagram_lookups(void)
{
	struct conn *site = first_site(MOCK_IB);

	swarm_settle_at(0, site);
	swarm_start(4, SIDR_REQ);
	WAIT_FOR((trouble(site->hca), swarm_saw(IB_CM_SIDR_REQ_ERROR)));
	for (int answered = 10; answered <= 100; answered += 10)
		WAIT_FOR((trouble(site->hca), swarm_saw(IB_CM_SIDR_REQ_RECEIVED) >= answered));
	swarm_report();
}

/* races.sh adds what is done from outside. */
static void stage__races(void)
{
	struct conn *sites[] = { first_site(MOCK_IB), first_site(MOCK_ROCE) };
	unsigned long end = jiffies + msecs_to_jiffies(race_ms);
	int removals = 0;

	swarm_settle_at(0, sites[0]);
	swarm_settle_at(1, sites[1]);
	swarm_settle_at(2, hurried(rxe_conn(), RACE_INTERVAL));
	swarm_start(4, NR_MSGS);
	/* The addresses have been found, and may now go. */
	WRITE_ONCE(pause_number, 1);
	while (time_before(jiffies, end) || !removals) {
		int which = dice(ARRAY_SIZE(sites));

		trouble(sites[which]->hca);
		if (dice(100) && time_before(jiffies, end))
			continue;
		mock_unplug(sites[which]->hca);
		sites[which] = looped_site(sites[which], looped_mock(sites[which]->hca->flavour));
		swarm_settle_at(which, sites[which]);
		removals++;
	}
	remark("removals=%d ", removals);
	swarm_report();
	/* To find itself idle, the kernel must be left alone. */
	pause_at(2);
}

static const struct test_case races_cases[] = {
	OURS(races__datagram_lookups),
	OURS(stage__races),
	{}
};
