/* SPDX-License-Identifier: GPL-2.0 */
/* What this ib_cm offers beyond the kernel's <rdma/ib_cm.h>. */
#ifndef IB_CM_EXT_H
#define IB_CM_EXT_H

#include <rdma/ib_cm.h>

/* A kernel that has ib_prepare_cm_mra() has lost these. */
#ifndef IB_CM_MRA_FLAG_DELAY
#define IB_CM_MRA_FLAG_DELAY	0x80

int ib_send_cm_mra(struct ib_cm_id *cm_id, u8 service_timeout,
		   const void *private_data, u8 private_data_len);
#endif

int ib_send_cm_lap(struct ib_cm_id *cm_id, struct sa_path_rec *alternate_path,
		   const void *private_data, u8 private_data_len);
int ib_send_cm_apr(struct ib_cm_id *cm_id, enum ib_cm_apr_status status,
		   const void *info, u8 info_length, const void *private_data,
		   u8 private_data_len);

int ib_cm_listen_masked(struct ib_cm_id *cm_id, __be64 service_id, __be64 mask);

int ib_send_cm_peer_req(struct ib_cm_id *cm_id, struct ib_cm_req_param *param);

/**
 * struct ib_cm_redirect - The port that a caller is to turn to, and its CM
 * @gid: The port's GID. On RoCE that is its IP address.
 * @lid: Its LID, or 0 to have the caller look up a path.
 * @pkey: The partition to call in.
 * @qpn: The CM's QP, or 0 for QP 1.
 * @flow_label: Like the next two, it counts only with a LID.
 * @traffic_class: For the GRH.
 * @sl: The service level.
 */
struct ib_cm_redirect {
	union ib_gid gid;
	u16 lid;
	u16 pkey;
	u32 qpn;
	u32 flow_label;
	u8 traffic_class;
	u8 sl;
};

#define IB_CM_MAX_REDIRECTS	16

int ib_cm_redirect_port(struct ib_cm_id *cm_id, const union ib_gid *gid,
			const void *private_data, u8 private_data_len);
int ib_cm_redirect_cm(struct ib_cm_id *cm_id, const struct ib_cm_redirect *to,
		      const void *private_data, u8 private_data_len);
int ib_send_cm_req_follow(struct ib_cm_id *cm_id, struct ib_cm_req_param *param,
			  unsigned int max_redirects);

#endif /* IB_CM_EXT_H */
