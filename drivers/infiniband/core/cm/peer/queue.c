// SPDX-License-Identifier: GPL-2.0
/* Requests wait here for a slot in their peer's window. Their services take turns. */

#include <linux/hash.h>

#include "params.h"
#include "peer.h"
#include "port/device.h"

static bool can_release(const struct cm_peer *peer)
{
	lockdep_assert_held(&peer->lock);

	return peer->window.nr_held &&
	       cm_window_is_open(&peer->window, cm_read_settings().window);
}

/* Returns a reference, or NULL if none may go. */
static struct cm_sender *next_held_sender(struct cm_peer *peer)
{
	struct cm_peer_queue *queue = &peer->held;
	struct cm_sender *sender = NULL;
	int left;

	spin_lock_irq(&peer->lock);
	if (can_release(peer)) {
		for (left = CM_SERVICE_QUEUES; left && !sender; left--) {
			queue->turn = (queue->turn + 1) % CM_SERVICE_QUEUES;
			sender = list_first_entry_or_null(&queue->services[queue->turn].senders,
							  struct cm_sender, link);
		}
		if (!WARN_ON_ONCE(!sender))
			cm_upcalls.get(sender);
	}
	spin_unlock_irq(&peer->lock);
	return sender;
}

static void release_held_requests(struct work_struct *work)
{
	struct cm_peer *peer = container_of(work, struct cm_peer, held.work);
	struct cm_sender *sender;
	int err = 0;

	while (!err && (sender = next_held_sender(peer))) {
		err = cm_upcalls.slot_released(sender);
		cm_upcalls.put(sender);
		cond_resched();
	}
}

/* A service has a queue of its own, unless more are waiting than there are queues. */
static struct cm_service_queue *queue_for_service(struct cm_peer_queue *queue, u64 service_id)
{
	struct cm_service_queue *each, *unused = NULL;

	for (each = queue->services; each < queue->services + CM_SERVICE_QUEUES; each++) {
		if (each->service_id == service_id)
			return each;
		if (!unused && list_empty(&each->senders))
			unused = each;
	}
	if (!unused)
		return &queue->services[hash_64(service_id, ilog2(CM_SERVICE_QUEUES))];
	unused->service_id = service_id;
	return unused;
}

void cm_peer_hold(struct cm_peer *peer, struct cm_sender *sender, u64 service_id)
{
	lockdep_assert_held(&peer->lock);

	if (!WARN_ON_ONCE(sender->queue))
		list_add_tail(&sender->link, &queue_for_service(&peer->held, service_id)->senders);
}

void cm_peer_unhold(struct cm_peer *peer, struct cm_sender *sender)
{
	lockdep_assert_held(&peer->lock);

	list_del(&sender->link);
}

/* A step may have opened the window. */
void cm_peer_release_later(struct cm_peer *peer)
{
	if (can_release(peer) && current_work() != &peer->held.work)
		queue_work(cm_wq, &peer->held.work);
}

void cm_peer_queue_init(struct cm_peer_queue *queue)
{
	int i;

	for (i = 0; i < CM_SERVICE_QUEUES; i++)
		INIT_LIST_HEAD(&queue->services[i].senders);
	INIT_WORK(&queue->work, release_held_requests);
}
