// SPDX-License-Identifier: GPL-2.0
/*
 * Exchanges one message through the proxy with rdma-core's rdma_server, or with
 * its rdma_client. Build: cc example.c $(pkg-config --cflags --libs ibcm-proxy)
 */

#include <err.h>
#include <netdb.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include <ibcm_proxy.h>

#define HANDLE		1
#define must(call)	do { if (!(call)) err(1, "%s", #call); } while (0)

static const struct ibcm_proxy_terms terms = { .retry_count = 7, .rnr_retry_count = 7 };
static char messages[2][16] = { "", "hello by proxy" };
static struct ibcm_proxy *proxy;
static struct ibv_qp *qp;
static struct ibv_mr *mr;

static const struct ibcm_proxy_event *expect(enum ibcm_proxy_event_type type)
{
	const struct ibcm_proxy_event *event = ibcm_proxy_get_event(proxy);

	if (!event)
		err(1, "the proxy");
	if (event->type == IBCM_PROXY_REJECTED)
		errx(1, "rejected, with reason %u", event->status);
	if (event->type != type)
		errx(1, "%s", event->type == IBCM_PROXY_FAILED ? event->text : "an event out of turn");
	return event;
}

/* Leaves it in INIT, with a receive posted. */
static void make_qp(const struct ibcm_proxy_event *event)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_RC };
	struct ibv_sge sge = { (uintptr_t)messages[0], sizeof(messages[0]) };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;
	struct ibv_context *device;
	struct ibv_pd *pd;

	must(device = ibcm_proxy_open_device(event));
	must(pd = ibv_alloc_pd(device));
	must(mr = ibv_reg_mr(pd, messages, sizeof(messages), IBV_ACCESS_LOCAL_WRITE));
	must(attr.send_cq = ibv_create_cq(device, 2, NULL, NULL, 0));
	attr.recv_cq = attr.send_cq;
	must(qp = ibv_create_qp(pd, &attr));
	must(!ibcm_proxy_qp_to_init(qp, event));
	sge.lkey = mr->lkey;
	must(!ibv_post_recv(qp, &wr, &bad));
}

static void swap_messages(void)
{
	struct ibv_sge sge = { (uintptr_t)messages[1], sizeof(messages[1]), mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED,
	};
	time_t too_late = time(NULL) + 60;
	struct pollfd events = { ibcm_proxy_fd(proxy), POLLIN };
	bool has_received = false;
	struct ibv_wc wc;

	must(!ibv_post_send(qp, &wr, &bad));
	for (int done = 0, count; done < 2; done += count) {
		count = ibv_poll_cq(qp->send_cq, 1, &wc);
		/* The peer may take our message and disconnect before it has acknowledged that. */
		if (has_received && poll(&events, 1, 0) == 1) {
			expect(IBCM_PROXY_DISCONNECTED);
			return;
		}
		if (count < 0 || time(NULL) > too_late)
			errx(1, "the exchange has failed");
		if (count && wc.status)
			errx(1, "the exchange has failed: %s", ibv_wc_status_str(wc.status));
		if (count && wc.opcode == IBV_WC_RECV) {
			has_received = true;
			printf("received %u bytes, in version %u\n", wc.byte_len,
			       ibcm_proxy_version(proxy));
		}
	}
}

static void call(const struct sockaddr *address)
{
	must(!ibcm_proxy_resolve(proxy, HANDLE, NULL, address, 10000));
	make_qp(expect(IBCM_PROXY_RESOLVED));
	must(!ibcm_proxy_connect(proxy, HANDLE, qp, &terms));
	must(!ibcm_proxy_qp_to_rts(qp, expect(IBCM_PROXY_RESPONSE), &terms));
	must(!ibcm_proxy_establish(proxy, HANDLE));
}

static void answer(const struct sockaddr *address)
{
	const struct ibcm_proxy_event *request;

	must(!ibcm_proxy_listen(proxy, HANDLE, address, 1));
	expect(IBCM_PROXY_LISTENING);
	request = expect(IBCM_PROXY_REQUEST);
	make_qp(request);
	must(!ibcm_proxy_qp_to_rts(qp, request, &terms));
	must(!ibcm_proxy_accept(proxy, request->handle, qp, &terms));
}

int main(int argc, char **argv)
{
	bool listens = argc > 1 && !strcmp(argv[1], "listen");
	char why[IBCM_PROXY_MAX_TEXT];
	struct addrinfo *address;
	int error;

	if (argc < 4 || argc > 5 || (!listens && strcmp(argv[1], "connect")))
		errx(2, "usage: %s connect|listen ADDRESS PORT [SOCKET]", argv[0]);
	error = getaddrinfo(argv[2], argv[3], NULL, &address);
	if (error)
		errx(2, "%s", gai_strerror(error));
	/* Listening came with version 2. */
	proxy = ibcm_proxy_open(argv[4], listens ? 2 : 1, 2, why);
	if (!proxy)
		errx(1, "%s", why);

	if (listens)
		answer(address->ai_addr);
	else
		call(address->ai_addr);
	expect(IBCM_PROXY_ESTABLISHED);
	swap_messages();
	/* That disconnects too. */
	ibcm_proxy_close(proxy);
	return 0;
}
