// SPDX-License-Identifier: GPL-2.0
/* The CM's ClassPortInfo says what it can do. */

#include "class_port_info.h"
#include "packet.h"
#include "params.h"

/* Bit 10 is for reliable datagrams, which Linux lacks. */
#define CAN_RC		BIT(9)
#define CAN_ECE		BIT(11)
#define CAN_UC		BIT(12)
#define CAN_SIDR	BIT(13)
#define CAN_XRC		BIT(14)
/* This is 4.3 s. On RoCE the way back may take a second to find. */
#define RESPONSE_TIME	20

/* The MAD layer lets no other Get of our class through. With stock it refuses this one. */
void cm_class_port_info_answer(struct cm_packet *pkt)
{
	struct ib_mad *answer = cm_packet_new_answer(pkt);
	const struct ib_mad *get = cm_packet_mad(pkt);
	struct ib_class_port_info *info;

	pkt->msg.type = CM_MSG_TYPES;
	if (!answer)
		return;
	answer->mad_hdr = get->mad_hdr;
	answer->mad_hdr.method = IB_MGMT_METHOD_GET_RESP;
	if (READ_ONCE(cm_like_stock)) {
		answer->mad_hdr.status = cpu_to_be16(IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB);
		return;
	}
	answer->mad_hdr.status = 0;
	info = (void *)answer->data;
	info->base_version = IB_MGMT_BASE_VERSION;
	info->class_version = CM_CLASS_VERSION;
	info->capability_mask = cpu_to_be16(CAN_RC | CAN_ECE | CAN_UC | CAN_SIDR | CAN_XRC);
	ib_set_cpi_resp_time(info, RESPONSE_TIME);
}
