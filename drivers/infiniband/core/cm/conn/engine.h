/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_CONN_ENGINE_H
#define CM_CONN_ENGINE_H

#include "id.h"

/* An id's input adds the kernel objects that the protocol's plain struct cannot carry. */
struct cm_id_input {
	struct cm_input in;
	struct cm_packet *pkt;		/* that in.msg is part of, or NULL */
	/* If the input is accepted, these are swapped for the id's old paths. */
	struct cm_path *path;
	struct cm_path *alt_path;
	/* These two are cleared if the id keeps them. */
	struct cm_saved *saved;
	struct cm_p2p *p2p;
	enum ib_wc_status send_status;
	/* If the input ends a request, these override the cause and error that are reported. */
	enum cm_cause failure;
	int failure_error;
};

struct cm_id_result {
	struct cm_effects fx;
	int error;			/* fx.error, or what kept a message from being sent */
	u32 stale_qpn;			/* with CM_CAUSE_STALE */
	bool superseded;		/* CM_IN_STALE has come from a new address. */
	bool copy_failed;		/* The kept request could not be sent. */
	bool recorded;			/* The packet is in the id's history. */
};

int cm_id_step(struct cm_id *id, struct cm_id_input *input, struct cm_id_result *result);
int cm_id_call(struct cm_id *id, enum cm_input_type type, const struct cm_msg *draft);
void cm_id_notify_locked(struct cm_id *id, enum cm_input_type type, enum ib_wc_status status);
int cm_id_abort(struct cm_id *id, u32 remote_id, enum cm_cause cause);
bool cm_id_accepts(struct cm_id *id, enum cm_input_type type, const struct cm_msg *draft);
void cm_id_timer(struct timer_list *timer);

#endif /* CM_CONN_ENGINE_H */
