// SPDX-License-Identifier: GPL-2.0
/* A listener may send a caller elsewhere, and a caller may leave it to the CM to go there. */

#include <linux/bitfield.h>
#include <linux/export.h>
#include <linux/slab.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_cm_ext.h>

#include "compat/rdma.h"
#include "conn/event.h"
#include "port/device.h"
#include "port/packet.h"
#include "port/route.h"

#define REDIRECT_TCLASS		GENMASK(31, 24)
#define REDIRECT_SL		GENMASK(23, 20)
#define REDIRECT_FLOW_LABEL	GENMASK(19, 0)
#define REDIRECT_QPN		GENMASK(23, 0)
#define GSI_QPN			1
/* The fields for traps come after this, and a peer may leave them out. */
#define REDIRECT_SIZE		offsetofend(struct ib_class_port_info, redirect_qkey)

/* A call is what it takes to send the REQ again. */
struct call {
	struct ib_cm_req_param param;
	struct sa_path_rec path;
	u8 data[IB_CM_REQ_PRIVATE_DATA_SIZE];
	unsigned int redirects_left;
	u32 first_qpn;
	bool redirected;
	u16 attempt;		/* The consumer may make another by itself. */
};

struct follower {
	struct cm_event_filter filter;
	struct call call;	/* under the id's lock */
};

static int reject_req(struct ib_cm_id *cm_id, enum ib_cm_rej_reason reason, void *ari, u8 ari_len,
		      const void *private_data, u8 private_data_len)
{
	if (!(BIT(READ_ONCE(cm_id->state)) & S_REQ_IN))
		return -EINVAL;
	return ib_send_cm_rej(cm_id, reason, ari, ari_len, private_data, private_data_len);
}

/**
 * ib_cm_redirect_port() - Reject a REQ, and name a port that has the service
 * @cm_id: The id that got REQ_RECEIVED. It becomes idle.
 * @gid: The port.
 * @private_data: NULL, or up to 148 bytes.
 * @private_data_len: Their number.
 *
 * The caller gets IB_CM_REJ_PORT_REDIRECT, and must look up a path itself.
 *
 * Context: Any.
 * Return: As ib_send_cm_rej().
 */
int ib_cm_redirect_port(struct ib_cm_id *cm_id, const union ib_gid *gid,
			const void *private_data, u8 private_data_len)
{
	return reject_req(cm_id, IB_CM_REJ_PORT_REDIRECT, (void *)gid, sizeof(*gid),
			  private_data, private_data_len);
}
EXPORT_SYMBOL_GPL(ib_cm_redirect_port);

/**
 * ib_cm_redirect_cm() - Reject a REQ, and name another port and its CM
 * @cm_id: The id that got REQ_RECEIVED. It becomes idle.
 * @to: The port and its CM.
 * @private_data: NULL, or up to 148 bytes.
 * @private_data_len: Their number.
 *
 * The caller gets IB_CM_REJ_PORT_CM_REDIRECT with a ClassPortInfo, unless it has
 * used ib_send_cm_req_follow().
 *
 * Context: Any.
 * Return: As ib_send_cm_rej(). A member of @to that is too large is invalid.
 */
int ib_cm_redirect_cm(struct ib_cm_id *cm_id, const struct ib_cm_redirect *to,
		      const void *private_data, u8 private_data_len)
{
	struct ib_class_port_info info = {
		.base_version = IB_MGMT_BASE_VERSION,
		.class_version = CM_CLASS_VERSION,
		.redirect_tcslfl = cpu_to_be32(FIELD_PREP(REDIRECT_TCLASS, to->traffic_class) |
					       FIELD_PREP(REDIRECT_SL, to->sl) | to->flow_label),
		.redirect_lid = cpu_to_be16(to->lid),
		.redirect_pkey = cpu_to_be16(to->pkey),
		.redirect_qp = cpu_to_be32(to->qpn ?: GSI_QPN),
		.redirect_qkey = cpu_to_be32(IB_QP1_QKEY),
	};

	if (to->sl > FIELD_MAX(REDIRECT_SL) || to->flow_label > REDIRECT_FLOW_LABEL ||
	    to->qpn > REDIRECT_QPN || !(to->pkey & CM_PARTITION_MASK))
		return -EINVAL;
	memcpy(info.redirect_gid, &to->gid, sizeof(info.redirect_gid));
	return reject_req(cm_id, IB_CM_REJ_PORT_CM_REDIRECT, &info, sizeof(info),
			  private_data, private_data_len);
}
EXPORT_SYMBOL_GPL(ib_cm_redirect_cm);

/*
 * The QP is in its partition already, and the MAD layer has only one Q_Key. So a redirection
 * that needs others is for the consumer to see.
 */
static bool can_follow(const struct ib_class_port_info *info, const struct sa_path_rec *path)
{
	u16 partition = be16_to_cpu(info->redirect_pkey) & CM_PARTITION_MASK;

	return (!partition || partition == (be16_to_cpu(path->pkey) & CM_PARTITION_MASK)) &&
	       (!info->redirect_qkey || info->redirect_qkey == cpu_to_be32(IB_QP1_QKEY)) &&
	       (info->redirect_lid || memchr_inv(info->redirect_gid, 0, sizeof(union ib_gid)));
}

static int redirect_path(struct sa_path_rec *path, const struct ib_class_port_info *info,
			 const struct ib_gid_attr *source)
{
	u32 word = be32_to_cpu(info->redirect_tcslfl);

	if (memchr_inv(info->redirect_gid, 0, sizeof(path->dgid)))
		memcpy(&path->dgid, info->redirect_gid, sizeof(path->dgid));
	if (sa_path_is_roce(path) || !info->redirect_lid)
		return cm_route_resolve(path, source);
	sa_path_set_dlid(path, be16_to_cpu(info->redirect_lid));
	path->traffic_class = FIELD_GET(REDIRECT_TCLASS, word);
	path->sl = FIELD_GET(REDIRECT_SL, word);
	path->flow_label = cpu_to_be32(FIELD_GET(REDIRECT_FLOW_LABEL, word));
	return 0;
}

static struct follower *follower_of(struct cm_id *id)
{
	return container_of(id->filter, struct follower, filter);
}

/* Returns false unless @call is the id's latest, and may go on. @source then gets a reference. */
static bool take_redirect(struct cm_id *id, struct call *call, const struct ib_gid_attr **source)
{
	struct call *kept = &follower_of(id)->call;
	bool follows;

	spin_lock_irq(&id->lock);
	follows = id->conn.state == CM_IDLE && !id->conn.passive && kept->redirects_left &&
		  kept->attempt == id->conn.attempts;
	if (follows) {
		kept->redirects_left--;
		kept->attempt++;
		kept->redirected = true;
		*call = *kept;
		*source = id->path.attr.grh.sgid_attr;
		if (*source)
			rdma_hold_gid_attr(*source);
	}
	spin_unlock_irq(&id->lock);
	return follows;
}

static int call_again(struct cm_id *id, struct call *call, const struct ib_class_port_info *info,
		      const struct ib_gid_attr *source)
{
	int err = redirect_path(&call->path, info, source);

	if (err)
		return err;
	call->param.primary_path = &call->path;
	call->param.ppath_sgid_attr = source;
	call->param.private_data = call->data;
	WRITE_ONCE(id->pub.remote_cm_qpn, be32_to_cpu(info->redirect_qp) & REDIRECT_QPN ?: GSI_QPN);
	return ib_send_cm_req(&id->pub, &call->param);
}

/* The removal of the device waits for this as for a handler. */
static bool try_to_follow(struct cm_id *id, const struct cm_event *event)
{
	const struct cm_msg *rej = event->type == CM_EV_REJ_RECEIVED ? &event->pkt->msg : NULL;
	struct ib_class_port_info info = {};
	const struct ib_gid_attr *source;
	struct call call;
	int err;

	if (!rej || rej->reason != IB_CM_REJ_PORT_CM_REDIRECT || rej->about != CM_ABOUT_REQ ||
	    rej->info_len < REDIRECT_SIZE || !take_redirect(id, &call, &source))
		return false;
	memcpy(&info, rej->info, REDIRECT_SIZE);
	source = source ?: rdma_find_gid(id->pub.device, &call.path.sgid, IB_GID_TYPE_IB, NULL);
	if (IS_ERR(source))
		return false;
	err = can_follow(&info, &call.path) ? call_again(id, &call, &info, source) : -EINVAL;
	rdma_put_gid_attr(source);
	return !err;
}

/* The consumer may use the id again, so nothing of a call that has failed must stay. */
static void end_call(struct cm_id *id)
{
	struct call *call = &follower_of(id)->call;
	unsigned long flags;

	spin_lock_irqsave(&id->lock, flags);
	/* A call whose first REQ has yet to go is not the one that has ended. */
	if (id->conn.state == CM_IDLE && (call->redirected || call->attempt == id->conn.attempts)) {
		if (call->redirected)
			WRITE_ONCE(id->pub.remote_cm_qpn, call->first_qpn);
		call->redirected = false;
		call->redirects_left = 0;
	}
	spin_unlock_irqrestore(&id->lock, flags);
}

static void cancel_call(struct cm_id *id)
{
	spin_lock_irq(&id->lock);
	follower_of(id)->call.redirects_left = 0;
	spin_unlock_irq(&id->lock);
}

static bool follow_redirect(struct cm_id *id, const struct cm_event *event)
{
	if (try_to_follow(id, event))
		return true;
	end_call(id);
	return false;
}

/* An id keeps its first follower, since a handler may be using that. */
static int set_filter(struct cm_id *id, const struct call *call)
{
	struct follower *new = kzalloc(sizeof(*new), GFP_KERNEL);
	int err = -EINVAL;

	if (!new)
		return -ENOMEM;
	new->filter.takes = follow_redirect;
	new->filter.rejected = end_call;
	spin_lock_irq(&id->lock);
	if (id->conn.state == CM_IDLE) {
		if (!id->filter) {
			/* Pairs with the acquire in deliver_event(). */
			smp_store_release(&id->filter, &new->filter);
			new = NULL;
		}
		follower_of(id)->call = *call;
		follower_of(id)->call.attempt = id->conn.attempts + 1;
		err = 0;
	}
	spin_unlock_irq(&id->lock);
	kfree(new);
	return err;
}

/**
 * ib_send_cm_req_follow() - Ask for a connection, and follow CM redirections
 * @cm_id: An idle id.
 * @param: As for ib_send_cm_req(). The CM keeps a copy.
 * @max_redirects: How many to follow, up to IB_CM_MAX_REDIRECTS.
 *
 * If the REQ draws IB_CM_REJ_PORT_CM_REDIRECT, it goes to the port and CM named
 * there, without its alternate path, and the consumer hears only the last answer.
 * ib_cm_init_qp_attr() then has the new path. The REJ is reported as usual if it
 * is one too many, names another partition or Q_Key, or no path is found within
 * 2 s. The id is idle between two REQs, so destroy it to withdraw.
 *
 * Context: Process context.
 * Return: As ib_send_cm_req().
 */
int ib_send_cm_req_follow(struct ib_cm_id *cm_id, struct ib_cm_req_param *param,
			  unsigned int max_redirects)
{
	struct call call = { .param = *param, .redirects_left = max_redirects };
	struct cm_id *id = to_cm_id(cm_id);
	int err;

	if (!param->private_data)
		call.param.private_data_len = 0;
	if (!param->primary_path || max_redirects > IB_CM_MAX_REDIRECTS ||
	    call.param.private_data_len > sizeof(call.data))
		return -EINVAL;
	call.first_qpn = cm_id->remote_cm_qpn;
	call.path = *param->primary_path;
	memcpy(call.data, param->private_data, call.param.private_data_len);
	call.param.alternate_path = NULL;
	cm_clear_routed_paths(&call.param);
	err = set_filter(id, &call);
	if (err)
		return err;
	err = ib_send_cm_req(cm_id, param);
	if (err)
		cancel_call(id);
	return err;
}
EXPORT_SYMBOL_GPL(ib_send_cm_req_follow);
