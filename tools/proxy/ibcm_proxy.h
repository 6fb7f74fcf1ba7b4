/* SPDX-License-Identifier: GPL-2.0 */
/*
 * RDMA connections for a program that has a verbs device, but no rdma_cm.
 *
 * No call waits for the network: it sends a request to ibcm-proxyd, and what
 * comes of it is an event. Calls return 0, or -1 with errno set. One thread at
 * a time may use a struct ibcm_proxy. Read the events at least once in four calls
 * for each handle that the daemon allows, or it will stop reading too.
 */
#ifndef IBCM_PROXY_H
#define IBCM_PROXY_H

#include <infiniband/verbs.h>
#include <sys/socket.h>

#ifdef __cplusplus
extern "C" {
#endif

#define IBCM_PROXY_SOCKET	"/run/ibcm-proxy.sock"
/* The same socket is in this folder, which a sandbox can keep mounted while that is replaced. */
#define IBCM_PROXY_FOLDER	"/run/ibcm-proxy"
#define IBCM_PROXY_SANDBOX_SOCKET	IBCM_PROXY_FOLDER "/socket"
/* The protocol's versions. 1 connects out; 2 adds listening and ECE; 3 names devices. */
#define IBCM_PROXY_OLDEST	1
#define IBCM_PROXY_NEWEST	3
/* The client names its handles, from 1 up to this. Those above are the daemon's to name. */
#define IBCM_PROXY_MAX_HANDLE	0x7fffffff
#define IBCM_PROXY_MAX_DATA	196
#define IBCM_PROXY_MAX_TEXT	128

struct ibcm_proxy;

/**
 * struct ibcm_proxy_terms - What one end offers, as in struct rdma_conn_param
 * @data: Private data: up to 56 bytes to connect, 196 to accept, 148 to reject.
 *	In an event the peer's, padded with zeroes.
 * @data_len: Its length.
 * @responder_resources: RDMA reads that this end serves at once.
 * @initiator_depth: RDMA reads that this end makes at once.
 * @retry_count: Of the QPs' packets. Only the caller's counts.
 * @rnr_retry_count: For the peer's QP.
 * @ece: From ibv_query_ece(), or zeroes. In an event, for ibv_set_ece().
 */
struct ibcm_proxy_terms {
	uint8_t data[IBCM_PROXY_MAX_DATA];
	uint8_t data_len;
	uint8_t responder_resources;
	uint8_t initiator_depth;
	uint8_t retry_count;
	uint8_t rnr_retry_count;
	struct ibv_ece ece;
};

/**
 * enum ibcm_proxy_event_type - What has happened, and what to do next
 * @IBCM_PROXY_RESOLVED: Make a QP on the event's device, take it to INIT, and connect.
 * @IBCM_PROXY_RESPONSE: The peer accepts. Take the QP to RTS and establish, or reject.
 * @IBCM_PROXY_ESTABLISHED: The connection is up.
 * @IBCM_PROXY_REJECTED: The peer refuses, with a reason and private data.
 * @IBCM_PROXY_DISCONNECTED: If the peer has begun it, disconnect too.
 * @IBCM_PROXY_FAILED: A call or the connection has failed. With handle 0, the
 *	daemon has cut this client off.
 * @IBCM_PROXY_RELEASED: The last event of a handle, which may now be used again.
 * @IBCM_PROXY_LISTENING: The event has the address, with the port.
 * @IBCM_PROXY_REQUEST: On a new handle. Make a QP on the event's device, take it
 *	to RTS and accept, or reject.
 */
enum ibcm_proxy_event_type {
	IBCM_PROXY_RESOLVED = 0x101,
	IBCM_PROXY_RESPONSE,
	IBCM_PROXY_ESTABLISHED,
	IBCM_PROXY_REJECTED,
	IBCM_PROXY_DISCONNECTED,
	IBCM_PROXY_FAILED,
	IBCM_PROXY_RELEASED,
	IBCM_PROXY_LISTENING,
	IBCM_PROXY_REQUEST,
};

/**
 * struct ibcm_proxy_event - An event. Members that its type lacks are zero.
 * @type: An enum ibcm_proxy_event_type.
 * @handle: The connection or listener.
 * @listener: Of a REQUEST.
 * @status: The errno of FAILED, or the peer's reason for REJECTED.
 * @text: What has FAILED, in words. In RESOLVED and REQUEST, the device's name, if the
 *	daemon has version 3.
 * @local: This end's address, in RESOLVED, LISTENING and REQUEST.
 * @remote: The peer's, in RESOLVED and REQUEST.
 * @device_guid: As from ibv_get_device_guid(), in RESOLVED and REQUEST.
 * @terms: The peer's, in RESPONSE, REQUEST and REJECTED. The two depths are from
 *	this end's side, and no more than the device can do.
 * @qp_attr: For ibv_modify_qp(), but for the state.
 * @init_mask: Which of them take a QP to INIT, in RESOLVED, RESPONSE and REQUEST.
 * @rtr_mask: And on to RTR, in RESPONSE and REQUEST.
 * @rts_mask: And on to RTS, in those two.
 *
 * Later releases may add members at the end.
 */
struct ibcm_proxy_event {
	uint16_t type;
	uint32_t handle;
	uint32_t listener;
	uint32_t status;
	char text[IBCM_PROXY_MAX_TEXT];
	struct sockaddr_storage local;
	struct sockaddr_storage remote;
	__be64 device_guid;
	struct ibcm_proxy_terms terms;
	struct ibv_qp_attr qp_attr;
	uint32_t init_mask;
	uint32_t rtr_mask;
	uint32_t rts_mask;
};

/**
 * ibcm_proxy_open() - Reach the daemon, and agree on a version
 * @path: Its socket, or NULL for IBCM_PROXY_SOCKET or else IBCM_PROXY_SANDBOX_SOCKET.
 * @oldest: The lowest version that will do.
 * @newest: The highest that the caller can use.
 * @why: Gets a failure in words.
 *
 * It waits ten seconds to be let in, and ten for the answer. The proxy lasts as
 * long as this process and serves only its QPs, so a child needs one of its own.
 *
 * Return: The proxy, or NULL with errno set; EPROTONOSUPPORT if no version suits both.
 */
struct ibcm_proxy *ibcm_proxy_open(const char *path, unsigned int oldest, unsigned int newest,
				   char why[IBCM_PROXY_MAX_TEXT]);

/**
 * ibcm_proxy_close() - Leave the daemon, which ends all connections and listeners
 * @proxy: Or NULL.
 */
void ibcm_proxy_close(struct ibcm_proxy *proxy);

/**
 * ibcm_proxy_version() - Return the version that both sides speak
 * @proxy: The proxy.
 */
unsigned int ibcm_proxy_version(const struct ibcm_proxy *proxy);

/**
 * ibcm_proxy_fd() - Return a file descriptor that is readable when there is an event
 * @proxy: The proxy.
 *
 * With O_NONBLOCK on it, no call blocks: it fails with EAGAIN instead.
 */
int ibcm_proxy_fd(const struct ibcm_proxy *proxy);

/**
 * ibcm_proxy_get_event() - Wait for the next event
 * @proxy: The proxy.
 *
 * Return: The event, which lasts until the next one; or NULL with errno set, to
 * ECONNRESET if the daemon has ended this client's connections.
 */
const struct ibcm_proxy_event *ibcm_proxy_get_event(struct ibcm_proxy *proxy);

/**
 * ibcm_proxy_resolve() - Find the device and route to a service
 * @proxy: The proxy.
 * @handle: One that is not in use. It needs ibcm_proxy_release(), even if this FAILED.
 * @local: The address to call from, or NULL.
 * @remote: An IPv4 or IPv6 address, with the port.
 * @timeout_ms: For each of the address and the route.
 */
int ibcm_proxy_resolve(struct ibcm_proxy *proxy, uint32_t handle, const struct sockaddr *local,
		       const struct sockaddr *remote, uint32_t timeout_ms);

/**
 * ibcm_proxy_connect() - Ask for a connection
 * @proxy: The proxy.
 * @handle: One that is RESOLVED.
 * @qp: An RC QP in INIT, made by a living thread of this process.
 * @terms: ECE needs version 2.
 */
int ibcm_proxy_connect(struct ibcm_proxy *proxy, uint32_t handle, const struct ibv_qp *qp,
		       const struct ibcm_proxy_terms *terms);

/**
 * ibcm_proxy_establish() - Confirm a connection
 * @proxy: The proxy.
 * @handle: One that has its RESPONSE; or an accepted one whose QP has had
 *	IBV_EVENT_COMM_EST.
 */
int ibcm_proxy_establish(struct ibcm_proxy *proxy, uint32_t handle);

/**
 * ibcm_proxy_listen() - Take requests, from version 2
 * @proxy: The proxy.
 * @handle: As for ibcm_proxy_resolve().
 * @local: The address, which may be the wildcard, and the port, which may be 0.
 * @backlog: Past so many unanswered REQUESTs, further ones are rejected. 0 for no limit.
 */
int ibcm_proxy_listen(struct ibcm_proxy *proxy, uint32_t handle, const struct sockaddr *local,
		      uint32_t backlog);

/**
 * ibcm_proxy_accept() - Accept a REQUEST
 * @proxy: The proxy.
 * @handle: The REQUEST's. It needs ibcm_proxy_release() in the end.
 * @qp: As for ibcm_proxy_connect(), but in RTS.
 * @terms: With depths no greater than the REQUEST's.
 *
 * If the peer has given up meanwhile, this FAILED.
 */
int ibcm_proxy_accept(struct ibcm_proxy *proxy, uint32_t handle, const struct ibv_qp *qp,
		      const struct ibcm_proxy_terms *terms);

/**
 * ibcm_proxy_reject() - Refuse a REQUEST or a RESPONSE
 * @proxy: The proxy.
 * @handle: The event's. No event follows, and it still needs ibcm_proxy_release().
 * @data: Private data for the peer.
 * @len: Up to 148.
 */
int ibcm_proxy_reject(struct ibcm_proxy *proxy, uint32_t handle, const void *data, size_t len);

/**
 * ibcm_proxy_disconnect() - End a connection, or confirm that the peer has
 * @proxy: The proxy.
 * @handle: The connection. Its QP is the caller's to move to the error state.
 */
int ibcm_proxy_disconnect(struct ibcm_proxy *proxy, uint32_t handle);

/**
 * ibcm_proxy_release() - Give up a handle, and whatever it was doing
 * @proxy: The proxy.
 * @handle: Its events may go on coming until RELEASED.
 */
int ibcm_proxy_release(struct ibcm_proxy *proxy, uint32_t handle);

/**
 * ibcm_proxy_open_device() - Open the device that a connection's QP must be on
 * @event: RESOLVED or REQUEST.
 *
 * It goes by the node GUID, and among devices that share one by the name.
 *
 * Return: As ibv_open_device(), with ENODEV if this process has no such device.
 */
struct ibv_context *ibcm_proxy_open_device(const struct ibcm_proxy_event *event);

/**
 * ibcm_proxy_qp_to_init() - Take a QP to INIT, so that receives can be posted
 * @qp: In RESET or INIT.
 * @event: RESOLVED, RESPONSE or REQUEST.
 */
int ibcm_proxy_qp_to_init(struct ibv_qp *qp, const struct ibcm_proxy_event *event);

/**
 * ibcm_proxy_qp_to_rts() - Take a QP through INIT and RTR to RTS
 * @qp: In RESET or INIT.
 * @event: RESPONSE or REQUEST.
 * @terms: Those that this end has connected with, or will accept with.
 */
int ibcm_proxy_qp_to_rts(struct ibv_qp *qp, const struct ibcm_proxy_event *event,
			 const struct ibcm_proxy_terms *terms);

#ifdef __cplusplus
}
#endif

#endif /* IBCM_PROXY_H */
