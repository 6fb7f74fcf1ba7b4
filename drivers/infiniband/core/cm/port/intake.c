// SPDX-License-Identifier: GPL-2.0
/*
 * A packet is normally dealt with in the receive callback, which saves a context switch. But
 * the MAD layer refills the receive queue only between callbacks. So in a crowd packets go
 * to a worker instead, and wait in memory where they would have been dropped.
 */

#include <linux/sched/clock.h>

#include "device.h"
#include "packet.h"
#include "params.h"
#include "rx.h"

/* It is a crowd if so many packets in a row have taken such a share of the time. */
#define SAMPLE_PACKETS	64
#define CROWDED_SHARE	3

/* Its workers have the usual priority, so that the MAD layer's go first. */
static struct workqueue_struct *intake_wq;

static struct cm_packet *next_packet(struct cm_intake *intake)
{
	struct cm_packet *pkt;

	spin_lock(&intake->lock);
	pkt = list_first_entry_or_null(&intake->packets, struct cm_packet, parked);
	if (pkt) {
		list_del(&pkt->parked);
		intake->nr_packets--;
	} else {
		/* Pairs with cm_intake_add(): the callback may take over from us. */
		smp_store_release(&intake->draining, false);
	}
	spin_unlock(&intake->lock);
	return pkt;
}

static void drain_intake(struct work_struct *work)
{
	struct cm_intake *intake = container_of(work, struct cm_intake, work);
	struct cm_packet *pkt;

	while ((pkt = next_packet(intake))) {
		cm_rx_process(pkt);
		cond_resched();
	}
}

static void defer_packet(struct cm_intake *intake, struct cm_packet *pkt)
{
	bool has_room;

	spin_lock(&intake->lock);
	has_room = intake->nr_packets < READ_ONCE(cm_max_backlog);
	if (has_room) {
		list_add_tail(&pkt->parked, &intake->packets);
		intake->nr_packets++;
		if (!intake->draining)
			queue_work(intake_wq, &intake->work);
		WRITE_ONCE(intake->draining, true);
	}
	spin_unlock(&intake->lock);
	if (has_room)
		return;
	cm_count_cause(&pkt->port->counters, CM_MSG_TYPES, CM_CAUSE_BACKLOG_FULL);
	cm_packet_put(pkt);
}

static bool is_crowded(struct cm_intake *intake, u64 now)
{
	bool crowded;

	if (++intake->nr_sampled < SAMPLE_PACKETS)
		return false;
	crowded = intake->sample_busy_ns * CROWDED_SHARE > now - intake->sample_start;
	intake->sample_busy_ns = 0;
	intake->nr_sampled = 0;
	return crowded;
}

/* Each packet is given to cm_rx_process() in its turn, and never two of a port at once. */
void cm_intake_add(struct cm_packet *pkt)
{
	struct cm_intake *intake = &pkt->port->intake;
	u64 start = local_clock();

	/* The acquire pairs with the release in next_packet(). */
	if (smp_load_acquire(&intake->draining) || is_crowded(intake, start)) {
		defer_packet(intake, pkt);
		return;
	}
	if (intake->nr_sampled == 1)
		intake->sample_start = start;
	cm_rx_process(pkt);
	intake->sample_busy_ns += local_clock() - start;
}

/* The caller has stopped new packets, and waits here for the others. */
void cm_intake_flush(struct cm_intake *intake)
{
	flush_work(&intake->work);
}

void cm_intake_init(struct cm_intake *intake)
{
	spin_lock_init(&intake->lock);
	INIT_LIST_HEAD(&intake->packets);
	INIT_WORK(&intake->work, drain_intake);
}

int cm_intakes_init(void)
{
	intake_wq = alloc_workqueue("ib_cm_intake", WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	return intake_wq ? 0 : -ENOMEM;
}

void cm_intakes_exit(void)
{
	destroy_workqueue(intake_wq);
}
