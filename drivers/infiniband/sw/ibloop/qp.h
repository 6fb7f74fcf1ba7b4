/* SPDX-License-Identifier: GPL-2.0 */
/* Queue pairs and their transports. */
#ifndef IBLOOP_QP_H
#define IBLOOP_QP_H

#include <rdma/rdmavt_qp.h>

#include "device.h"

/* A message is copied in one piece, with interrupts off. */
#define IBLOOP_MAX_MESSAGE	SZ_8M

/*
 * What we add to a QP of rdmavt.
 *
 * ibloop_qp_lock() guards the flags here and the rvt_qp. Never lock two QPs:
 * a requester takes a copy of what it sends, and unlocks. Its work request
 * stays valid meanwhile, since only the send work completes one and a reset
 * waits for that work. The responder is found and kept alive by RCU.
 */
struct ibloop_qp {
	struct rvt_qp *qp;
	struct work_struct send;
	struct delayed_work probe;
	bool timed_out;		/* the oldest request drew no response */
	bool peer_unaware;	/* of a migration that began at this end */
	bool migrating;		/* in this call of modify_qp, away from: */
	struct rdma_ah_attr old_path;
};

/* A whole RC or UC message. Without @wqe, a probe that carries only @mig_state. */
struct ibloop_request {
	struct ibloop_port *from;
	struct ibloop_header hdr;
	enum ib_qp_type type;
	enum ib_mig_state mig_state;
	u16 mtu;
	struct rvt_swqe *wqe;
};

struct ibloop_response {
	enum {
		IBLOOP_LOST,
		IBLOOP_NOT_READY,
		IBLOOP_DONE,
	} outcome;
	enum ib_wc_status status;	/* if done */
	u8 rnr_timer;			/* if not ready */
	enum ib_mig_state mig_state;	/* unless lost */
};

static inline struct ibloop_qp *ibloop_qp(const struct rvt_qp *qp)
{
	return qp->priv;
}

/* Only for the fabric's work items, which run with interrupts on */
static inline void ibloop_qp_lock(struct rvt_qp *qp)
	__acquires(&qp->r_lock) __acquires(&qp->s_lock)
{
	spin_lock_irq(&qp->r_lock);
	spin_lock(&qp->s_lock);
}

static inline void ibloop_qp_unlock(struct rvt_qp *qp)
	__releases(&qp->s_lock) __releases(&qp->r_lock)
{
	spin_unlock(&qp->s_lock);
	spin_unlock_irq(&qp->r_lock);
}

static inline void ibloop_qp_assert_locked(struct rvt_qp *qp)
{
	lockdep_assert_held(&qp->r_lock);
	lockdep_assert_held(&qp->s_lock);
}

static inline bool ibloop_qp_may(const struct rvt_qp *qp, int operations)
{
	return ib_rvt_state_ops[qp->state] & operations;
}

static inline struct ibloop_port *ibloop_qp_port(const struct rvt_qp *qp)
{
	return &ibloop_hca_port(qp->ibqp.device, qp->port_num)->link;
}

static inline struct rvt_sge_state ibloop_wqe_buffers(struct rvt_swqe *wqe)
{
	struct rvt_sge_state buffers = { .num_sge = wqe->wr.num_sge };

	if (buffers.num_sge) {
		buffers.sge = wqe->sg_list[0];
		buffers.sg_list = wqe->sg_list + 1;
	}
	return buffers;
}

/*
 * qp.c. Events are gathered under the locks, as a mask of BIT(event), and
 * raised after them: a consumer's handler may call the verbs.
 */
void ibloop_qp_setup(struct rvt_dev_info *rdi);
struct rvt_qp *ibloop_qp_find(struct ibloop_port *port, u32 qpn);
unsigned long ibloop_qp_fail(struct rvt_qp *qp, enum ib_wc_status status);
void ibloop_qp_raise(struct rvt_qp *qp, unsigned long events);
void ibloop_qp_complete_recv(struct rvt_qp *qp, struct ib_wc *wc,
			     bool solicited);

/* ud.c */
void ibloop_ud_send(struct rvt_qp *qp, struct rvt_swqe *wqe);

/* requester.c */
void ibloop_request_init(struct rvt_qp *qp, struct rvt_swqe *wqe,
			 struct ibloop_request *req);
void ibloop_connected_send(struct rvt_qp *qp, struct rvt_swqe *wqe);

/* responder.c */
void ibloop_respond(const struct ibloop_request *req,
		    struct ibloop_response *resp);

/* migration.c */
enum ib_mig_state ibloop_mig_state(struct rvt_qp *qp);
unsigned long ibloop_mig_follow(struct rvt_qp *qp);
unsigned long ibloop_mig_lead(struct rvt_qp *qp);
void ibloop_mig_requested(struct rvt_qp *qp, const struct ibloop_request *req);
void ibloop_mig_answered(struct rvt_qp *qp, const struct ibloop_request *req,
			 const struct ibloop_response *resp);
void ibloop_mig_probe(struct work_struct *work);
int ibloop_mig_before_modify(struct rvt_qp *qp, const struct ib_qp_attr *attr,
			     int mask);
void ibloop_mig_after_modify(struct rvt_qp *qp, const struct ib_qp_attr *attr,
			     int mask);
void ibloop_mig_reset(struct rvt_qp *qp);

#endif
