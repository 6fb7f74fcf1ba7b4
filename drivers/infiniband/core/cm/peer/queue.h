/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PEER_QUEUE_H
#define CM_PEER_QUEUE_H

#include <linux/workqueue.h>

#include "port/upcalls.h"

#define CM_SERVICE_QUEUES	8

struct cm_peer;

struct cm_service_queue {
	u64 service_id;
	struct list_head senders;	/* oldest first */
};

struct cm_peer_queue {
	struct cm_service_queue services[CM_SERVICE_QUEUES];
	unsigned int turn;		/* the one that was served last */
	struct work_struct work;	/* releases held requests */
};

void cm_peer_queue_init(struct cm_peer_queue *queue);
void cm_peer_hold(struct cm_peer *peer, struct cm_sender *sender, u64 service_id);
void cm_peer_unhold(struct cm_peer *peer, struct cm_sender *sender);
void cm_peer_release_later(struct cm_peer *peer);

#endif /* CM_PEER_QUEUE_H */
