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

#endif /* IB_CM_EXT_H */
