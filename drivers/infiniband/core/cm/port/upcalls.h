/* SPDX-License-Identifier: GPL-2.0 */
/* Ports and peers reach the connections above them only through upcalls. */
#ifndef CM_PORT_UPCALLS_H
#define CM_PORT_UPCALLS_H

#include <linux/hrtimer.h>
#include <rdma/ib_mad.h>

struct cm_device;
struct cm_packet;
struct cm_port;
struct cm_queue;

enum cm_queue_kind {
	CM_QUEUE_FIRSTS,	/* first copies of REQs and SIDR_REQs */
	CM_QUEUE_REPEATS,
	CM_QUEUE_UNADDRESSED,	/* what needs an address handle first */
	CM_QUEUES,
	CM_QUEUE_NONE = CM_QUEUES
};

/* A sender is the part of an id that ports and peers know. The id's lock guards @queue. */
struct cm_sender {
	struct list_head link;		/* in @queue, or in its peer's while it is held */
	struct cm_queue *queue;		/* in which its next copy waits, or NULL */
	atomic_t nr_sends;		/* that have begun, and not ended */
	atomic_t nr_deferred;		/* those that wait for cm_tx_resume() */
} __aligned(8);

struct cm_upcalls {
	/* A message has arrived. The caller keeps its reference, and the callee must not wait. */
	void (*received)(struct cm_packet *pkt);
	/* A sender's turn in a queue has come. This sleeps, except for CM_QUEUE_FIRSTS. */
	void (*send_copy)(struct cm_sender *sender, struct cm_port *port, enum cm_queue_kind kind);
	/* One of a sender's sends has ended. Returns true if the sender keeps @buf. */
	bool (*send_done)(struct cm_sender *sender, struct ib_mad_send_buf *buf,
			  enum ib_wc_status status);
	/* The sender's peer has a slot for it. This fails only if the device has stopped. */
	int (*slot_released)(struct cm_sender *sender);
	/* These three are the functions of a peer's timer and works. */
	enum hrtimer_restart (*peer_timer)(struct hrtimer *timer);
	work_func_t peer_work;
	work_func_t keepalive_work;
	/* When this returns, no id may hold anything of the device's. */
	void (*device_stopped)(struct cm_device *dev);
	void (*get)(struct cm_sender *sender);
	void (*put)(struct cm_sender *sender);
};

extern struct cm_upcalls cm_upcalls;

#endif /* CM_PORT_UPCALLS_H */
