/* SPDX-License-Identifier: GPL-2.0 */
/* The tracepoints record names as strings, so that a filter can compare them. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM ib_cm

#if !defined(CM_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define CM_TRACE_H

#include <linux/tracepoint.h>

#include "names.h"
#include "report.h"

#define CM_TRACE_NAME	20

/* An address is the IP address, or else the GID. InfiniBand may have only LIDs. */
#define CM_ENDPOINT_ASSIGN(endpoints, side)				\
do {									\
	const struct cm_endpoints *both = (endpoints);			\
									\
	memcpy(__entry->side, both->side.has_ip ? both->side.ip.s6_addr : \
						  both->side.gid.raw, 16); \
	__entry->side##_port = both->side.ip_port;			\
	__entry->side##_lid = both->side.lid;				\
	__entry->side##_id = both->side.id;				\
	__entry->side##_qpn = both->side.qpn;				\
} while (0)

#define CM_NAME_ASSIGN(field, name)					\
	strscpy_pad(__entry->field, name, sizeof(__entry->field))

#define CM_ENDPOINTS_ASSIGN(report)					\
do {									\
	const struct cm_endpoints *endpoints = &(report)->endpoints;	\
									\
	CM_NAME_ASSIGN(device, endpoints->device);			\
	__entry->port = endpoints->port;				\
	__entry->service_id = endpoints->service_id;			\
	CM_ENDPOINT_ASSIGN(endpoints, local);				\
	CM_ENDPOINT_ASSIGN(endpoints, remote);				\
} while (0)

DECLARE_EVENT_CLASS(ib_cm_state_class,
	TP_PROTO(const struct cm_report *report),
	TP_ARGS(report),
	TP_STRUCT__entry(__array(char, device, IB_DEVICE_NAME_MAX)
			 __array(u8, local, 16)
			 __array(u8, remote, 16)
			 __field(u64, service_id)
			 __field(u32, port)
			 __field(u32, local_lid)
			 __field(u32, remote_lid)
			 __field(u32, local_id)
			 __field(u32, remote_id)
			 __field(u32, local_qpn)
			 __field(u32, remote_qpn)
			 __field(u16, local_port)
			 __field(u16, remote_port)
			 __array(char, old_state, CM_TRACE_NAME)
			 __array(char, state, CM_TRACE_NAME)),
	TP_fast_assign(CM_ENDPOINTS_ASSIGN(report);
		       CM_NAME_ASSIGN(old_state, cm_state_names[report->old_state]);
		       CM_NAME_ASSIGN(state, cm_state_names[report->state]);),
	TP_printk("%s -> %s device=%s/%u service_id=0x%016llx local=[%pI6c]:%u lid=%u id=0x%08x qpn=%u remote=[%pI6c]:%u lid=%u id=0x%08x qpn=%u",
		  __entry->old_state, __entry->state,
		  __entry->device, __entry->port, __entry->service_id,
		  __entry->local, __entry->local_port, __entry->local_lid,
		  __entry->local_id, __entry->local_qpn,
		  __entry->remote, __entry->remote_port, __entry->remote_lid,
		  __entry->remote_id, __entry->remote_qpn)
);

DECLARE_EVENT_CLASS(ib_cm_message_class,
	TP_PROTO(const struct cm_report *report),
	TP_ARGS(report),
	TP_STRUCT__entry(__array(char, device, IB_DEVICE_NAME_MAX)
			 __array(u8, local, 16)
			 __array(u8, remote, 16)
			 __field(u64, service_id)
			 __field(u32, port)
			 __field(u32, local_lid)
			 __field(u32, remote_lid)
			 __field(u32, local_id)
			 __field(u32, remote_id)
			 __field(u32, local_qpn)
			 __field(u32, remote_qpn)
			 __field(u16, local_port)
			 __field(u16, remote_port)
			 __array(char, event, CM_TRACE_NAME)
			 __array(char, message, CM_TRACE_NAME)
			 __array(char, cause, CM_TRACE_NAME)
			 __field(int, error)
			 __field(u16, reason)),
	TP_fast_assign(CM_ENDPOINTS_ASSIGN(report);
		       CM_NAME_ASSIGN(event, cm_diag_event_names[report->event]);
		       CM_NAME_ASSIGN(message, report->msg == CM_MSG_TYPES ? "none" :
					       cm_msg_names[report->msg]);
		       CM_NAME_ASSIGN(cause, cm_cause_names[report->cause]);
		       __entry->error = report->error;
		       __entry->reason = report->reason;),
	TP_printk("%s %s cause=%s reason=%u error=%d device=%s/%u service_id=0x%016llx local=[%pI6c]:%u lid=%u id=0x%08x qpn=%u remote=[%pI6c]:%u lid=%u id=0x%08x qpn=%u",
		  __entry->message, __entry->event, __entry->cause,
		  __entry->reason, __entry->error,
		  __entry->device, __entry->port, __entry->service_id,
		  __entry->local, __entry->local_port, __entry->local_lid,
		  __entry->local_id, __entry->local_qpn,
		  __entry->remote, __entry->remote_port, __entry->remote_lid,
		  __entry->remote_id, __entry->remote_qpn)
);

void cm_trace(const struct cm_report *report);

#define CM_TRACE_EVENT(class, name)					\
	DEFINE_EVENT_FN(class, name, TP_PROTO(const struct cm_report *report), \
			TP_ARGS(report), cm_trace_start, cm_trace_stop)

CM_TRACE_EVENT(ib_cm_state_class, ib_cm_state);
CM_TRACE_EVENT(ib_cm_message_class, ib_cm_message);
CM_TRACE_EVENT(ib_cm_message_class, ib_cm_repeat);
CM_TRACE_EVENT(ib_cm_message_class, ib_cm_drop);
CM_TRACE_EVENT(ib_cm_message_class, ib_cm_failure);

#endif /* CM_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH diag
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
