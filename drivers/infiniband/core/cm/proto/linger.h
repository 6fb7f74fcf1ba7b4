/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PROTO_LINGER_H
#define CM_PROTO_LINGER_H

#include "remote_ids.h"

/* A closing holds all that a lingering connection needs to repeat its DREQ. */
struct cm_closing {
	struct cm_key qpn;
	u8 dreq[CM_MAD_SIZE];
};

bool cm_linger_is_due(const struct cm_conn *conn, const struct cm_input *in);
void cm_linger_begin(struct rb_root *closings, struct cm_closing *closing,
		     const struct cm_conn *conn, const void *request, const struct cm_effects *fx);
void cm_linger_end(struct rb_root *closings, struct cm_closing *closing);
bool cm_linger_has_qpn(const struct rb_root *closings, u32 qpn);

#endif /* CM_PROTO_LINGER_H */
