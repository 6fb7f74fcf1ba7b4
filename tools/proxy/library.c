// SPDX-License-Identifier: GPL-2.0
/* The client's side of the socket. */

#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/un.h>
#include <unistd.h>

#include "wire.h"

#define OPEN_TIMEOUT_S	10

struct ibcm_proxy {
	int fd;
	unsigned int version, newest;
	struct message event;
};

static int fail(int error)
{
	errno = error;
	return -1;
}

static int put(struct ibcm_proxy *proxy, const struct message *message)
{
	uint8_t bytes[MAX_MESSAGE];
	size_t len = wire_encode(message, proxy->version, bytes);

	if (!len)
		return fail(EOPNOTSUPP);
	if (send(proxy->fd, bytes, len, MSG_NOSIGNAL) < 0)
		return fail(errno == EPIPE ? ECONNRESET : errno);
	return 0;
}

static int get(struct ibcm_proxy *proxy)
{
	uint8_t bytes[MAX_MESSAGE];
	ssize_t len = recv(proxy->fd, bytes, sizeof(bytes), MSG_TRUNC);

	/* If the daemon has left requests unread, this comes once, ahead of its last words. */
	if (len < 0 && errno == ECONNRESET)
		len = recv(proxy->fd, bytes, sizeof(bytes), MSG_TRUNC);
	if (len <= 0)
		return fail(len ? errno : ECONNRESET);
	return wire_decode(&proxy->event, proxy->version, bytes, len) ? fail(EBADMSG) : 0;
}

static int set_timeouts(int fd, time_t seconds)
{
	struct timeval limit = { .tv_sec = seconds };

	return setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) ||
	       setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
}

static int greet(struct ibcm_proxy *proxy, const char *path, const struct message *hello)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (strlen(path) >= sizeof(address.sun_path))
		return fail(ENAMETOOLONG);
	memcpy(address.sun_path, path, strlen(path));
	proxy->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	/* A daemon that turns us away may have done so already, and said why. */
	if (proxy->fd < 0 || set_timeouts(proxy->fd, OPEN_TIMEOUT_S) ||
	    connect(proxy->fd, (struct sockaddr *)&address, sizeof(address)) ||
	    (put(proxy, hello) && errno != ECONNRESET) || get(proxy))
		return fail(errno == EAGAIN ? ETIMEDOUT : errno);
	return set_timeouts(proxy->fd, 0);
}

static const char *usual_socket(void)
{
	return access(IBCM_PROXY_SOCKET, F_OK) && !access(IBCM_PROXY_FOLDER, F_OK) ?
	       IBCM_PROXY_SANDBOX_SOCKET : IBCM_PROXY_SOCKET;
}

struct ibcm_proxy *ibcm_proxy_open(const char *path, unsigned int oldest, unsigned int newest,
				   char why[IBCM_PROXY_MAX_TEXT])
{
	struct message hello = { .is.type = HELLO, .oldest = oldest, .newest = newest };
	struct ibcm_proxy *proxy = NULL;
	int error = EINVAL;

	path = path ?: usual_socket();
	if (oldest < IBCM_PROXY_OLDEST || newest > IBCM_PROXY_NEWEST || oldest > newest) {
		snprintf(why, IBCM_PROXY_MAX_TEXT, "this library speaks versions %u to %u, not %u to %u",
			 IBCM_PROXY_OLDEST, IBCM_PROXY_NEWEST, oldest, newest);
		goto failed;
	}
	proxy = calloc(1, sizeof(*proxy));
	if (proxy)
		*proxy = (struct ibcm_proxy){ .fd = -1, .newest = newest };
	/* Version 3 asks nothing more of the caller, and tells apart devices that share a GUID. */
	if (newest == 2)
		hello.newest = 3;
	if (!proxy || greet(proxy, path, &hello)) {
		error = errno;
		snprintf(why, IBCM_PROXY_MAX_TEXT, "%.80s: %s", path, strerror(error));
		make_printable(why);
		goto failed;
	}
	if (proxy->event.is.type == IBCM_PROXY_FAILED) {
		error = proxy->event.is.status;
		memcpy(why, proxy->event.is.text, IBCM_PROXY_MAX_TEXT);
		goto failed;
	}
	proxy->version = wire_agree(&hello, &proxy->event, why);
	if (proxy->version)
		return proxy;
	error = EPROTONOSUPPORT;
failed:
	ibcm_proxy_close(proxy);
	errno = error;
	return NULL;
}

void ibcm_proxy_close(struct ibcm_proxy *proxy)
{
	if (proxy && proxy->fd >= 0)
		close(proxy->fd);
	free(proxy);
}

unsigned int ibcm_proxy_version(const struct ibcm_proxy *proxy)
{
	return MIN(proxy->version, proxy->newest);
}

int ibcm_proxy_fd(const struct ibcm_proxy *proxy)
{
	return proxy->fd;
}

const struct ibcm_proxy_event *ibcm_proxy_get_event(struct ibcm_proxy *proxy)
{
	return get(proxy) ? NULL : &proxy->event.is;
}

static bool copy_address(struct sockaddr_storage *to, const struct sockaddr *from)
{
	if (!from || (from->sa_family != AF_INET && from->sa_family != AF_INET6))
		return false;
	memcpy(to, from, from->sa_family == AF_INET ? sizeof(struct sockaddr_in) :
						      sizeof(struct sockaddr_in6));
	return true;
}

/* For the requests that name a new handle */
static int put_opening(struct ibcm_proxy *proxy, const struct message *message)
{
	if (!message->is.handle || message->is.handle > IBCM_PROXY_MAX_HANDLE)
		return fail(EINVAL);
	return put(proxy, message);
}

int ibcm_proxy_resolve(struct ibcm_proxy *proxy, uint32_t handle, const struct sockaddr *local,
		       const struct sockaddr *remote, uint32_t timeout_ms)
{
	struct message message = { .is = { RESOLVE, handle }, .timeout_ms = timeout_ms };

	if ((local && !copy_address(&message.is.local, local)) ||
	    !copy_address(&message.is.remote, remote))
		return fail(EAFNOSUPPORT);
	return put_opening(proxy, &message);
}

int ibcm_proxy_listen(struct ibcm_proxy *proxy, uint32_t handle, const struct sockaddr *local,
		      uint32_t backlog)
{
	struct message message = { .is = { LISTEN, handle }, .backlog = backlog };

	if (!copy_address(&message.is.local, local))
		return fail(EAFNOSUPPORT);
	return put_opening(proxy, &message);
}

static int offer(struct ibcm_proxy *proxy, uint16_t type, uint32_t handle,
		 const struct ibv_qp *qp, const struct ibcm_proxy_terms *terms)
{
	struct message message = {
		.is = { type, handle, .terms = *terms }, .qpn = qp->qp_num, .srq = !!qp->srq,
	};

	if (terms->data_len > IBCM_PROXY_MAX_DATA)
		return fail(EINVAL);
	if (proxy->version < 2 && (terms->ece.vendor_id || terms->ece.options))
		return fail(EOPNOTSUPP);
	/* The rest may be whatever the caller's memory held. */
	memset(message.is.terms.data + terms->data_len, 0, IBCM_PROXY_MAX_DATA - terms->data_len);
	return put(proxy, &message);
}

int ibcm_proxy_connect(struct ibcm_proxy *proxy, uint32_t handle, const struct ibv_qp *qp,
		       const struct ibcm_proxy_terms *terms)
{
	return offer(proxy, CONNECT, handle, qp, terms);
}

int ibcm_proxy_accept(struct ibcm_proxy *proxy, uint32_t handle, const struct ibv_qp *qp,
		      const struct ibcm_proxy_terms *terms)
{
	return offer(proxy, ACCEPT, handle, qp, terms);
}

int ibcm_proxy_reject(struct ibcm_proxy *proxy, uint32_t handle, const void *data, size_t len)
{
	struct message message = { .is = { REJECT, handle, .terms.data_len = len } };

	if (len > IBCM_PROXY_MAX_DATA)
		return fail(EINVAL);
	if (len)
		memcpy(message.is.terms.data, data, len);
	return put(proxy, &message);
}

int ibcm_proxy_establish(struct ibcm_proxy *proxy, uint32_t handle)
{
	return put(proxy, &(struct message){ .is = { ESTABLISH, handle } });
}

int ibcm_proxy_disconnect(struct ibcm_proxy *proxy, uint32_t handle)
{
	return put(proxy, &(struct message){ .is = { DISCONNECT, handle } });
}

int ibcm_proxy_release(struct ibcm_proxy *proxy, uint32_t handle)
{
	return put(proxy, &(struct message){ .is = { RELEASE, handle } });
}
