/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PORT_CLASS_PORT_INFO_H
#define CM_PORT_CLASS_PORT_INFO_H

struct cm_packet;

void cm_class_port_info_answer(struct cm_packet *pkt);

#endif /* CM_PORT_CLASS_PORT_INFO_H */
